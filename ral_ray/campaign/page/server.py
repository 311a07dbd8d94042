"""Serves the page on loopback.

Every request for data carries the token in a header. There is no cookie, so a browser attaches nothing to
a request that another site makes.
"""

import secrets
import socket
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, Any

import uvicorn
from fastapi import APIRouter, Body, FastAPI, Request, Response
from fastapi.responses import FileResponse, JSONResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles

from ral_ray.campaign import label_edits
from ral_ray.campaign.assignment import draw_audit
from ral_ray.campaign.folder import CampaignFolder
from ral_ray.campaign.page.desk import Desk, Json
from ral_ray.campaign.page.model_process import ModelProcess
from ral_ray.errors import UserError
from ral_ray.util.files import write_atomically

PORT, TOKEN = 8765, ".token"
STATIC = Path(__file__).with_name("static")
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

Word = Annotated[str, Body(embed=True, max_length=2000)]
Number = Annotated[int, Body(embed=True, ge=1)]
Flag = Annotated[bool, Body(embed=True)]
Share = Annotated[float | None, Body(embed=True)]


def serve(folder: CampaignFolder, port: int | None = None, new_token: bool = False) -> None:
    with folder.reading():
        port = PORT if port is None else port
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        raise UserError(f"cannot listen on port {port} ({error}); choose another with --port") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms for an ACK
    token = _token(folder.path / TOKEN, new_token)
    with listener, ModelProcess(folder) as model:
        app = make_app(Desk(folder, lambda: model.view), folder, token)
        print(f"Label at http://127.0.0.1:{listener.getsockname()[1]}/?token={token}", flush=True)
        config = uvicorn.Config(
            app, log_level="warning", access_log=False, timeout_graceful_shutdown=5, ws="none"
        )
        uvicorn.Server(config).run([listener])


def _token(file: Path, renew: bool) -> str:
    """It stays the same, so that open pages go on when the server is back."""
    if renew or not file.is_file() or not file.read_text().strip():
        write_atomically(file, secrets.token_urlsafe(24).encode())
        file.chmod(0o600)
    return file.read_text().strip()


def make_app(desk: Desk, folder: CampaignFolder, token: str) -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.middleware("http")
    async def guard(request: Request, forward: Callable[[Request], Awaitable[Response]]) -> Response:
        path = request.scope["path"]
        given = request.query_params.get("token") if path == "/" else request.headers.get("x-token")
        if path.startswith("/static/") or secrets.compare_digest((given or "").encode(), token.encode()):
            response = await forward(request)
        else:
            response = PlainTextResponse("Open the whole address that `ral-ray campaign serve` printed.", 403)
        response.headers.update(HEADERS)
        return response

    @app.exception_handler(UserError)
    def refuse(request: Request, error: UserError) -> Response:
        return JSONResponse({"detail": str(error).encode(errors="replace").decode()}, 400)

    @app.get("/")
    def page() -> Response:
        return FileResponse(STATIC / "index.html")

    app.mount("/static", StaticFiles(directory=STATIC))
    app.include_router(_labelling(desk), prefix="/api")
    app.include_router(_managing(folder), prefix="/api")
    return app


def _labelling(desk: Desk) -> APIRouter:
    routes = APIRouter()
    for view in (desk.overview, desk.review, desk.progress):
        routes.post(f"/{view.__name__}")(view)

    @routes.post("/next")
    def next_text(author: Word) -> Json:
        return desk.next(author)

    @routes.post("/answer")
    def answer(
        author: Word,
        text: Number,
        label_version: Number,
        labels: Annotated[list[str], Body()],
        skips: Flag = False,
        decides: Flag = False,
        then_next: Flag = True,
    ) -> Json:
        return desk.answer(author, text, None if skips else labels, label_version, decides, then_next)

    @routes.post("/earlier")
    def earlier(author: Word, steps: Number) -> Json:
        return desk.earlier(author, steps)

    @routes.post("/text")
    def text(author: Word, text: Number, decides: Flag = False) -> Json:
        return desk.text(author, text, decides)

    @routes.post("/search")
    def search(words: Word = "", label: Word = "") -> Json:
        return desk.search(words, label)

    return routes


def _managing(folder: CampaignFolder) -> APIRouter:
    routes = APIRouter()

    def change(edit: Callable[..., Any], *arguments: object) -> Any:
        with folder.writing() as record:
            return edit(record, *arguments)

    @routes.post("/describe")
    def describe(label: Word, description: Word) -> None:
        change(label_edits.add_labels, {label: description})

    @routes.post("/rename")
    def rename(label: Word, name: Word) -> None:
        change(label_edits.rename, label, name)

    @routes.post("/merge")
    def merge(label: Word, into: Word) -> None:
        change(label_edits.merge, [label], into)

    @routes.post("/remove")
    def remove(label: Word) -> None:
        change(label_edits.remove, label)

    @routes.post("/aim")
    def aim(label: Word, precision: Share = None, recall: Share = None) -> None:
        change(label_edits.aim, label, precision, recall)

    @routes.post("/audit")
    def audit(size: Number) -> Any:
        return change(draw_audit, size)

    @routes.post("/double")
    def double(share: Share) -> None:
        change(lambda record: record.change_settings(record.settings().changed({"double_share": share})))

    return routes
