"""The Drops page: its routes put together, and how it refuses."""

import logging
from http import HTTPStatus
from pathlib import Path

import psycopg
from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException as AnyHTTPException

from dropflow.errors import DropflowError
from dropflow.settings import MAIN_CONNECTION
from dropflow.web import feed_settings, files, metrics, new_feed, overview, uploads
from dropflow.web.access import refuse_other_sites
from dropflow.web.pages import refusal

log = logging.getLogger(__name__)

app = FastAPI(openapi_url=None, dependencies=[Depends(refuse_other_sites)])
app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
for routes in (overview, files, uploads, feed_settings, new_feed, metrics):
    app.include_router(routes.router)


@app.exception_handler(AnyHTTPException)
def _refused(request: Request, error: AnyHTTPException) -> Response:
    return refusal(request, error.status_code, error.detail)


@app.exception_handler(RequestValidationError)
def _misread(request: Request, error: RequestValidationError) -> Response:
    problems = (f"{problem['loc'][-1]}: {problem['msg']}." for problem in error.errors())
    return refusal(request, HTTPStatus.BAD_REQUEST, " ".join(problems))


@app.exception_handler(DropflowError)
@app.exception_handler(OSError)
def _needs_fixing(request: Request, error: Exception) -> Response:
    return refusal(request, HTTPStatus.SERVICE_UNAVAILABLE, str(error))


@app.exception_handler(psycopg.Error)
def _warehouse_is_away(request: Request, error: Exception) -> Response:
    log.warning("Could not read the warehouse: %s", error)  # names hosts and roles, so it is not shown
    message = f"The warehouse does not answer. Check it, and Airflow's connection '{MAIN_CONNECTION}'."
    return refusal(request, HTTPStatus.SERVICE_UNAVAILABLE, message)
