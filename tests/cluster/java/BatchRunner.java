import java.io.*;
import java.nio.ByteBuffer;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.*;
import org.apache.beam.model.pipeline.v1.RunnerApi;
import org.apache.beam.runners.core.construction.PTransformTranslation;
import org.apache.beam.runners.core.construction.PipelineOptionsTranslation;
import org.apache.beam.runners.core.construction.graph.*;
import org.apache.beam.runners.fnexecution.control.*;
import org.apache.beam.runners.fnexecution.provisioning.JobInfo;
import org.apache.beam.runners.fnexecution.state.StateRequestHandler;
import org.apache.beam.runners.fnexecution.wire.WireCoders;
import org.apache.beam.sdk.coders.Coder;
import org.apache.beam.sdk.coders.KvCoder;
import org.apache.beam.sdk.fn.data.FnDataReceiver;
import org.apache.beam.sdk.options.PipelineOptionsFactory;
import org.apache.beam.sdk.options.PortablePipelineOptions;
import org.apache.beam.sdk.transforms.windowing.GlobalWindow;
import org.apache.beam.sdk.util.CoderUtils;
import org.apache.beam.sdk.util.WindowedValue;
import org.apache.beam.sdk.values.KV;
import org.apache.flink.util.MathUtils;

/**
 * Runs a graph as Flink's batch mode would: {@code BatchRunner GRAPH SLOTS FOLDER}.
 *
 * <p>Beam's own fuser cuts the graph into stages, and Beam's own client hands each slot's whole
 * partition to a Python worker as one bundle. Only what Flink does between the stages is written
 * here. Partitions are files in FOLDER, so this class holds no stage's output in the heap. It
 * supports the global window, and no side inputs.
 *
 * <p>For each stage it prints the bytes that left it and its steps' names, separated by tabs.
 */
@SuppressWarnings({"rawtypes", "unchecked"})
public class BatchRunner {
  private final RunnerApi.Components components;
  private final int slots;
  private final Path folder;
  private final DefaultJobBundleFactory workers;

  BatchRunner(RunnerApi.Components components, int slots, Path folder) {
    this.components = components;
    this.slots = slots;
    this.folder = folder;
    var options = PipelineOptionsFactory.as(PortablePipelineOptions.class);
    options.setSdkWorkerParallelism(slots);
    var job = JobInfo.create("job", "job", "token", PipelineOptionsTranslation.toProto(options));
    this.workers = DefaultJobBundleFactory.create(job);
  }

  public static void main(String[] arguments) {
    int status = 0;
    try {
      var graph = RunnerApi.Pipeline.parseFrom(Files.readAllBytes(Path.of(arguments[0])));
      var fused = GreedyPipelineFuser.fuse(graph).toPipeline();
      var runner =
          new BatchRunner(
              fused.getComponents(), Integer.parseInt(arguments[1]), Path.of(arguments[2]));
      var steps =
          QueryablePipeline.forTransforms(fused.getRootTransformIdsList(), fused.getComponents());
      for (var step : steps.getTopologicallyOrderedTransforms()) {
        runner.run(step.getTransform());
      }
    } catch (Throwable failure) {
      failure.printStackTrace();
      status = 1;
    }
    System.out.flush();
    Runtime.getRuntime().halt(status); // gRPC's threads would keep the process alive
  }

  private void run(RunnerApi.PTransform step) throws Exception {
    String urn = step.getSpec().getUrn();
    if (urn.equals(ExecutableStage.URN)) {
      runStage(step);
      return;
    }
    String output = only(step.getOutputsMap().values());
    if (urn.equals(PTransformTranslation.IMPULSE_TRANSFORM_URN)) {
      append(output, 0, WindowedValue.valueInGlobalWindow(new byte[0]));
    } else if (urn.equals(PTransformTranslation.GROUP_BY_KEY_TRANSFORM_URN)) {
      groupByKey(only(step.getInputsMap().values()), output);
    } else if (urn.equals(PTransformTranslation.FLATTEN_TRANSFORM_URN)) {
      for (String input : step.getInputsMap().values()) {
        for (int slot = 0; slot < slots; slot++) {
          int sameSlot = slot;
          read(input, slot, element -> append(output, sameSlot, element));
        }
      }
    } else {
      throw new UnsupportedOperationException(urn);
    }
  }

  private void groupByKey(String input, String output) throws Exception {
    Coder keyCoder =
        ((KvCoder) ((WindowedValue.WindowedValueCoder) coder(input)).getValueCoder()).getKeyCoder();
    Map<ByteBuffer, KV<Object, List<Object>>> groups = new LinkedHashMap<>();
    for (int slot = 0; slot < slots; slot++) {
      read(
          input,
          slot,
          element -> {
            KV pair = (KV) element.getValue();
            var key = ByteBuffer.wrap(CoderUtils.encodeToByteArray(keyCoder, pair.getKey()));
            groups.putIfAbsent(key, KV.of(pair.getKey(), new ArrayList<>()));
            groups.get(key).getValue().add(pair.getValue());
          });
    }
    var end = GlobalWindow.INSTANCE.maxTimestamp();
    for (var group : groups.entrySet()) {
      int slot = MathUtils.murmurHash(Arrays.hashCode(group.getKey().array())) % slots;
      append(output, slot, WindowedValue.timestampedValueInGlobalWindow(group.getValue(), end));
    }
  }

  private void runStage(RunnerApi.PTransform step) throws Exception {
    var payload = RunnerApi.ExecutableStagePayload.parseFrom(step.getSpec().getPayload());
    var stage = ExecutableStage.fromPayload(payload);
    var pool = Executors.newFixedThreadPool(slots);
    List<Future<?>> bundles = new ArrayList<>();
    for (int slot = 0; slot < slots; slot++) {
      if (Files.exists(partition(payload.getInput(), slot))) {
        int ownSlot = slot;
        bundles.add(pool.submit(() -> runBundle(stage, ownSlot)));
      }
    }
    for (var bundle : bundles) {
      bundle.get();
    }
    pool.shutdown();

    long bytes = 0;
    for (String output : payload.getOutputsList()) {
      for (int slot = 0; slot < slots; slot++) {
        bytes += partition(output, slot).toFile().length();
      }
    }
    var line = new StringJoiner("\t").add(Long.toString(bytes));
    stage.getTransforms().forEach(inner -> line.add(inner.getTransform().getUniqueName()));
    System.out.println(line);
  }

  private Void runBundle(ExecutableStage stage, int slot) throws Exception {
    var outputs =
        new OutputReceiverFactory() {
          public <T> FnDataReceiver<T> create(String output) {
            return element -> append(output, slot, (WindowedValue) element);
          }
        };
    try (var bundles = workers.forStage(stage);
        var bundle =
            bundles.getBundle(
                outputs, StateRequestHandler.unsupported(), BundleProgressHandler.ignored())) {
      read(stage.getInputPCollection().getId(), slot, only(bundle.getInputReceivers().values()));
    }
    return null;
  }

  private void append(String collection, int slot, WindowedValue element) throws IOException {
    var file = new FileOutputStream(partition(collection, slot).toFile(), true);
    try (var stream = new BufferedOutputStream(file)) {
      coder(collection).encode(element, stream);
    }
  }

  private void read(String collection, int slot, FnDataReceiver<WindowedValue> receiver)
      throws Exception {
    if (!Files.exists(partition(collection, slot))) {
      return;
    }
    var file = new FileInputStream(partition(collection, slot).toFile());
    try (var stream = new BufferedInputStream(file)) {
      Coder<WindowedValue> coder = coder(collection);
      while (stream.available() > 0) {
        receiver.accept(coder.decode(stream));
      }
    }
  }

  private Path partition(String collection, int slot) {
    return folder.resolve(UUID.nameUUIDFromBytes(collection.getBytes()) + "-" + slot);
  }

  private Coder coder(String collection) throws IOException {
    var node = PipelineNode.pCollection(collection, components.getPcollectionsOrThrow(collection));
    return WireCoders.instantiateRunnerWireCoder(node, components);
  }

  private static <T> T only(Collection<T> values) {
    if (values.size() != 1) {
      throw new IllegalArgumentException("Expected one value, but found " + values);
    }
    return values.iterator().next();
  }
}
