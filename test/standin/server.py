"""The SQL API over HTTPS on loopback: authentication, handles, request ids, partitions and faults."""
import gzip
import json
import re
import ssl
import threading
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import jwt

from .catalog import Catalog
from .grammar import SqlError
from .keys import fingerprint

UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
ROUTE = re.compile(rf"/api/v2/statements(?:/(?P<handle>{UUID})(?P<cancel>/cancel)?)?")
BODY_KEYS = {"statement", "timeout", "database", "schema", "warehouse", "role", "bindings", "parameters"}
QUERY_KEYS = {"submit": {"requestId", "retry", "async", "nullable"}, "poll": {"requestId"},
              "partition": {"partition", "requestId"}, "cancel": {"requestId"}}
CANCELLED = {"code": "000604", "sqlState": "57014", "message": "SQL execution canceled"}


class Refusal(Exception):
    def __init__(self, status, message, code="390142"):
        self.answer = status, {"code": code, "message": message}


@dataclass
class Request:
    kind: str
    query: dict
    headers: dict
    body: dict
    handle: str
    statement: str


@dataclass
class Execution:
    body: dict
    handle: str = field(default_factory=lambda: str(uuid.uuid4()))
    error: dict = None
    result: tuple = None


class StandIn:
    """A context manager.  Tests may read and change its public attributes between requests."""

    def __init__(self, keys):
        self.keys = keys
        self.subject = "ORG-ACCOUNT.SVC"
        self.tokens = {}          # secret: type
        self.catalog = Catalog()
        self.faults = []
        self.slow = None          # statements that contain this keep running
        self.synchronous = False  # answer a submission with its outcome, as if async=true were not given
        self.partition_rows = 1000
        self.requests = []
        self.applied = []         # the statements that succeeded
        self.rejected = []        # (statement, message)
        self.violations = []      # of the protocol
        self._executions = {}
        self._by_request_id = {}
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._server = _Server(self)
        self.url = f"https://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._server.shutdown()
        self._server.server_close()

    def requests_of(self, kind, matching=""):
        return [request for request in self.requests if request.kind == kind and matching in request.statement]

    def forget(self):
        """Clears the records of requests, for a long run or one that misleads the client on purpose."""
        for record in (self.requests, self.applied, self.violations, self._executions, self._by_request_id):
            record.clear()

    def serve(self, method, target, headers, content):
        """The status, body and headers to answer with; no status drops the connection."""
        try:
            with self._lock:
                request = self._read_request(method, target, headers, content)
                self.requests.append(request)
                self._authenticate(headers)
                fault = next((each for each in self.faults if each.strikes(request.kind, request.statement)), None)
                if not fault or fault.after_effect:
                    answer = getattr(self, f"_{request.kind}")(request)
        except Refusal as refusal:
            if refusal.answer[0] not in (401, 422):
                self.violations.append(refusal.answer)
            return *refusal.answer, {}
        if not fault:
            return *answer, {}
        if fault.action:
            fault.action()
        if fault.hang:
            self._stopping.wait()
        return fault.status, fault.body(answer[1]) if callable(fault.body) else fault.body, fault.headers

    def _read_request(self, method, target, headers, content):
        url = urlsplit(target)
        query = dict(parse_qsl(url.query))
        if not (route := ROUTE.fullmatch(url.path)):
            raise Refusal(404, f"no such path: {url.path}")
        handle = route["handle"]
        kind = ("submit" if not handle else "cancel" if route["cancel"] else
                "partition" if "partition" in query else "poll")
        if method != ("POST" if kind in ("submit", "cancel") else "GET"):
            raise Refusal(405, f"wrong method for {kind}")
        if headers["Content-Type"] != "application/json" or headers["Accept"] != "application/json":
            raise Refusal(415, "wrong media type")
        if not re.fullmatch(r"\S+/\S+", headers["User-Agent"] or "") or set(query) - QUERY_KEYS[kind]:
            raise Refusal(400, "wrong User-Agent or query parameter")
        if kind == "submit":
            body = self._read_submission(query, content)
        else:
            body = self._executions[handle].body if handle in self._executions else {"statement": ""}
        return Request(kind, query, dict(headers), body, handle, body["statement"])

    def _read_submission(self, query, content):
        try:
            body = json.loads(content.decode())
        except ValueError:
            raise Refusal(400, "the body is not JSON in UTF-8") from None
        if "statement" not in body or set(body) - BODY_KEYS or not re.fullmatch(UUID, query.get("requestId", "")):
            raise Refusal(400, "Incoming request does not contain a valid payload.")
        if set(body.get("parameters", {})) - {"query_tag"}:
            raise Refusal(400, "a parameter that the stand-in does not know")
        return body

    def _authenticate(self, headers):
        scheme, _, token = (headers["Authorization"] or "").partition(" ")
        token_type = headers["X-Snowflake-Authorization-Token-Type"]
        if scheme != "Bearer" or not token_type:
            raise Refusal(400, "no bearer token, or no type for it")
        if token_type != "KEYPAIR_JWT":
            if self.tokens.get(token) != token_type:
                raise Refusal(401, f"Invalid access token {token}.", "390303")
            return
        public_key = self.keys.user_key.public_key()
        with suppress(jwt.InvalidTokenError):
            claims = jwt.decode(token, public_key, algorithms=["RS256"], options={"require": ["iat", "exp", "sub"]},
                                issuer=f"{self.subject}.{fingerprint(public_key)}", leeway=1)
            if claims["sub"] == self.subject and time.time() - claims["iat"] <= 60:
                return
        raise Refusal(401, f"JWT token is invalid. [{uuid.uuid4()}]", "390144")

    def _submit(self, request):
        """Only retry=true finds the earlier execution, and only if that did not fail."""
        request_id = request.query["requestId"]
        execution = self._by_request_id.get(request_id)
        if execution and execution.body["statement"] != request.statement:
            raise Refusal(400, "the requestId belongs to another statement")
        if not execution or execution.error or request.query.get("retry") != "true":
            execution = Execution(request.body)
            self._executions[execution.handle] = self._by_request_id[request_id] = execution
        answer = self._status(execution)
        return answer if self.synchronous or request.query.get("async") != "true" else self._running(execution)

    def _execution(self, request):
        if request.handle not in self._executions:
            raise Refusal(422, f"Statement {request.handle} not found", "000709")
        return self._executions[request.handle]

    def _poll(self, request):
        return self._status(self._execution(request))

    def _cancel(self, request):
        execution = self._execution(request)
        if not execution.result:
            execution.error = CANCELLED
        return 200, {**CANCELLED, "statementHandle": execution.handle}

    def _partition(self, request):
        partitions = self._partitions(self._execution(request))
        if not 0 < int(request.query["partition"]) < len(partitions):
            raise Refusal(400, "no such partition")
        return 200, gzip.compress(json.dumps({"data": partitions[int(request.query["partition"])]}).encode())

    def _partitions(self, execution):
        rows, size = execution.result[1], self.partition_rows
        return [rows[start:start + size] for start in range(0, max(len(rows), 1), size)]

    def _running(self, execution):
        return 202, {"code": "333334", "message": "Asynchronous execution in progress.",
                     "statementHandle": execution.handle,
                     "statementStatusUrl": f"/api/v2/statements/{execution.handle}"}

    def _run(self, execution):
        statement = execution.body["statement"]
        try:
            execution.result = self.catalog.execute(statement, execution.body)
            self.applied.append(statement)
        except SqlError as error:
            execution.error = error.body
            self.rejected.append((statement, str(error)))

    def _status(self, execution):
        if not execution.error and not execution.result:
            if self.slow and self.slow in execution.body["statement"]:
                return self._running(execution)
            self._run(execution)
        if execution.error:
            return 422, {**execution.error, "statementHandle": execution.handle}
        partitions = self._partitions(execution)
        return 200, {
            "code": "090001", "sqlState": "00000", "message": "Statement executed successfully.",
            "statementHandle": execution.handle, "data": partitions[0],
            "resultSetMetaData": {
                "numRows": len(execution.result[1]), "format": "jsonv2",
                "partitionInfo": [{"rowCount": len(rows)} for rows in partitions],
                "rowType": [{"name": name, "type": "text", "nullable": True} for name in execution.result[0]]}}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        content = self.rfile.read(int(self.headers["Content-Length"] or 0))
        status, body, headers = self.server.stand_in.serve(self.command, self.path, self.headers, content)
        self.close_connection = True
        if status is None:
            return
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        compressed = {"Content-Encoding": "gzip"} if body.startswith(b"\x1f\x8b") else {}
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(body), **compressed,
                            **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_DELETE = answer

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    def __init__(self, stand_in):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.stand_in = stand_in
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(stand_in.keys.certificate_file, stand_in.keys.server_key_file)

    def finish_request(self, request, address):
        """Clients may hang up at any point: refusing the certificate, interrupted, or killed."""
        with suppress(OSError), self.tls.wrap_socket(request, server_side=True) as connection:
            super().finish_request(connection, address)
