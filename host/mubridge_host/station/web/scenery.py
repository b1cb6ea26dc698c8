"""The worlds, for static/scene.js."""

from aiohttp import web

from mubridge_host.station.worlds import NAMES, world

routes = web.RouteTableDef()


@routes.get(f"/worlds/{{name:{'|'.join(NAMES)}}}.json")
async def scenery(request: web.Request) -> web.Response:
    return web.json_response(world(request.match_info["name"]).scenery())
