"""Every error leaves as an RFC 9457 problem, the framework's own included."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.routing import iter_route_contexts
from starlette.responses import Response

from domo_contracts.errors import DomoError, InvalidInput, NotFound

MEDIA_TYPE = "application/problem+json"


class MethodNotAllowed(DomoError, code="method_not_allowed", status=405):
    """The path exists, but not with this method."""


class UnknownHost(DomoError, code="unknown_host", status=421):
    """The `Host` header names another server."""


def problem_response(error: DomoError) -> Response:
    headers = {}
    if error.status == 401:
        headers["WWW-Authenticate"] = 'Bearer realm="domo"'
    if error.status in (429, 503):
        headers["Retry-After"] = str(error.members.get("retry_after", 1))
    return Response(error.problem().model_dump_json(), error.status, headers, MEDIA_TYPE)


def answer_with_problems(app: FastAPI) -> None:
    @app.exception_handler(DomoError)
    async def refused(_: Request, error: DomoError) -> Response:
        return problem_response(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        return problem_response(InvalidInput.describing(error.errors()))

    @app.exception_handler(404)
    async def no_route(_: Request, __: Exception) -> Response:
        return problem_response(NotFound("There is no such route. /openapi.json lists those of this port."))

    @app.exception_handler(405)
    async def wrong_method(request: Request, _: Exception) -> Response:
        # The router's own answer names only the first route that has this path.
        routes = [route for route in iter_route_contexts(app.routes) if route.path_regex.match(request.scope["path"])]
        allowed = ", ".join(sorted({method for route in routes for method in route.methods or ()}))
        response = problem_response(MethodNotAllowed(f"This route takes {allowed}."))
        response.headers["Allow"] = allowed
        return response
