"""A webhook on uvicorn that allows everything: `python idle_webhook.py PORT`, beside tls.crt."""

import sys

import msgspec
import uvicorn


class Request(msgspec.Struct):
    uid: str


class Review(msgspec.Struct):
    request: Request


async def app(_, receive, send):
    body, more = b"", True
    while more:
        message = await receive()
        body, more = body + message["body"], message["more_body"]
    response = {"uid": msgspec.json.decode(body, type=Review).request.uid, "allowed": True}
    review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
    answer = msgspec.json.encode(review)
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(answer))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": answer})


if __name__ == "__main__":
    uvicorn.run(
        app, port=int(sys.argv[1]), ssl_certfile="tls.crt", ssl_keyfile="tls.key",
        lifespan="off", log_level="error", timeout_keep_alive=120,
    )  # fmt: skip
