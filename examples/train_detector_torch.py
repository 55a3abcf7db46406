"""Train torchvision's SSDlite on a dataset with boxes: python train_detector_torch.py OUT"""

import sys

import torch
import torchvision

from beam_pipeline import reader

path = sys.argv[1]
torch.manual_seed(0)
train = reader.data_source(path, as_supervised=True, target="torchvision", flip=True)
loader = torch.utils.data.DataLoader(
    train, 4, shuffle=True, collate_fn=lambda batch: tuple(zip(*batch, strict=True))
)

model = torchvision.models.detection.ssdlite320_mobilenet_v3_large(
    weights=None, weights_backbone=None, num_classes=len(reader.info(path).box_classes)
)
optimizer, losses = torch.optim.Adam(model.parameters(), 0.002), []
for _ in range(3):
    losses.append(0.0)
    for images, targets in loader:
        loss = sum(model(images, targets).values())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses[-1] += loss.item() / len(loader)
print(f"Loss: {losses[0]:.3f} at first, and {losses[-1]:.3f} at last")
