"""A catalog of products, as JSON."""

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

PRODUCTS = {number: {"id": number, "name": f"Product {number}"} for number in range(1000)}


async def health(request: Request) -> Response:
    return Response()


async def product(request: Request) -> Response:
    found = PRODUCTS.get(request.path_params["id"])
    return JSONResponse(found) if found else Response(status_code=404)


app = Starlette(routes=[Route("/healthz", health), Route("/products/{id:int}", product)])
