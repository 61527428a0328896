"""all-MiniLM-L6-v2 behind OpenAI's embeddings API. Usage: server.py FOLDER PORT"""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import numpy
import onnxruntime
from tokenizers import Tokenizer

# The quantized weights give other vectors, and so serve as a second model.
WEIGHTS = {
    "sentence-transformers/all-MiniLM-L6-v2": "model.onnx",
    "sentence-transformers/all-MiniLM-L6-v2-int8": "model_quantized.onnx",
}
DIMENSIONS = 384


class Model:
    def __init__(self, folder: Path, weights: str) -> None:
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(str(folder / "onnx" / weights), options)

    def embed(self, text: str, dimensions: int) -> tuple[list[float], int]:
        """Gives the mean of the tokens' vectors at length 1, and their number, which the tokenizer keeps to 128."""
        encoding = self.tokenizer.encode(text)
        tokens = [token for token, is_real in zip(encoding.ids, encoding.attention_mask) if is_real]
        ids = numpy.array([tokens], dtype=numpy.int64)
        inputs = {"input_ids": ids, "attention_mask": numpy.ones_like(ids), "token_type_ids": numpy.zeros_like(ids)}
        mean = self.session.run(None, inputs)[0][0].mean(axis=0)[:dimensions]
        return (mean / numpy.linalg.norm(mean)).tolist(), ids.size


def refusal(status: int, message: str) -> tuple[int, Any]:
    return status, {"error": {"message": message, "type": "invalid_request_error"}}


def answer(models: dict[str, Model], request: dict[str, Any]) -> tuple[int, Any]:
    name = request.get("model", "")
    texts = request.get("input", [])
    texts = [texts] if isinstance(texts, str) else texts
    dimensions = request.get("dimensions", DIMENSIONS)
    if name not in models:
        return refusal(404, f"There is no model {name}. There are: {', '.join(models)}")
    if not texts or not all(texts):
        return refusal(400, "An input is empty.")
    if dimensions > DIMENSIONS:
        return refusal(400, f"The model has {DIMENSIONS} dimensions.")
    results = [models[name].embed(text, dimensions) for text in texts]
    data = [{"object": "embedding", "index": at, "embedding": vector} for at, (vector, _) in enumerate(results)]
    tokens = sum(count for _, count in results)
    usage = {"prompt_tokens": tokens, "total_tokens": tokens}
    return 200, {"object": "list", "model": name, "data": data, "usage": usage}


def serve(models: dict[str, Model], port: int) -> None:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status, reply = answer(models, request) if self.path == "/v1/embeddings" else refusal(404, "No such path.")
            body = json.dumps(reply).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    ThreadingHTTPServer.request_queue_size = 64
    ThreadingHTTPServer(("127.0.0.1", port), Handler).serve_forever()


if __name__ == "__main__":
    serve({name: Model(Path(sys.argv[1]), weights) for name, weights in WEIGHTS.items()}, int(sys.argv[2]))
