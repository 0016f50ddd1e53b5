"""Stands in for an OpenTelemetry collector: a real OTLP/HTTP server on loopback that decodes what it is sent."""

import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


@dataclass(frozen=True)
class Span:
    trace: bytes
    id: bytes
    parent: bytes
    name: str
    kind: str
    failed: bool
    start: int
    end: int
    attributes: dict
    events: list


class Collector:
    """With `hangs`, it takes each request and answers none."""

    def __init__(self, hangs=False):
        self.bodies, self.paths = [], []
        self._may_answer = threading.Event()
        if not hangs:
            self._may_answer.set()

    def __enter__(self):
        collector = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                collector.bodies.append(self.rfile.read(int(self.headers["content-length"])))
                collector.paths.append(self.path)
                if collector._may_answer.is_set():
                    self.send_response_only(200)
                    self.send_header("content-length", "0")
                    self.end_headers()
                collector._may_answer.wait()

        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._may_answer.set()
        self._http.shutdown()
        self._http.server_close()

    @property
    def spans(self):
        requests = map(ExportTraceServiceRequest.FromString, list(self.bodies))
        scopes = (scope for request in requests for each in request.resource_spans for scope in each.scope_spans)
        return [_span(span) for scope in scopes for span in scope.spans]

    def named(self, name):
        return [span for span in self.spans if span.name == name]


def _span(span):
    return Span(
        span.trace_id,
        span.span_id,
        span.parent_span_id,
        span.name,
        span.SpanKind.Name(span.kind).removeprefix("SPAN_KIND_"),
        span.status.code == span.status.STATUS_CODE_ERROR,
        span.start_time_unix_nano,
        span.end_time_unix_nano,
        _attributes(span),
        [(event.name, _attributes(event)) for event in span.events],
    )


def _attributes(holder):
    return {each.key: _value(each.value) for each in holder.attributes}


def _value(value):
    kind = value.WhichOneof("value")
    return [_value(each) for each in value.array_value.values] if kind == "array_value" else getattr(value, kind)
