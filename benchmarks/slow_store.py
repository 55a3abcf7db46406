"""Serves a folder's files as S3 and GCS do, 20 ms late: python -m benchmarks.slow_store DIR PORT

It only reads. The emulators of the tests take more CPU a request than the client under measure.
"""

import asyncio
import sys
from pathlib import Path

from aiohttp import web

folder = Path(sys.argv[1])


async def answer(request: web.Request) -> web.Response:
    await asyncio.sleep(0.02)
    name = request.path.rpartition("/")[2]
    if not (folder / name).is_file():
        return web.Response(status=404)
    data = (folder / name).read_bytes()
    if request.path.startswith("/storage/"):  # GCS's metadata
        return web.json_response({"name": f"images/{name}", "size": len(data)})
    return web.Response(body=data, headers={"ETag": '"0"'})


app = web.Application()
app.router.add_get("/{path:.*}", answer)
web.run_app(app, host="127.0.0.1", port=int(sys.argv[2]), print=None, access_log=None)
