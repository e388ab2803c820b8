"""A loopback server with the embedding and rerank endpoints of llama.cpp."""

from model_server import ModelServer

TOPICS = (("puppy", "hound"), ("violin", "fiddle"), ("flight", "plane"))


class EncoderServer(ModelServer):
    """A text's vector is its topic. The reranker likes whatever is urgent."""

    def __init__(self):
        super().__init__()
        self.reset()

    def reset(self):
        self.embedded, self.reranked, self.size, self.before_embedding = [], [], 8, lambda texts: None
        self.will_say("no reply was scripted")

    def _vector(self, text):
        topic = next((n for n, words in enumerate(TOPICS) if any(w in text for w in words)), len(TOPICS))
        return [float(n == topic) for n in range(self.size)]

    def _answer(self, path, request):
        usage = {
            "model": request["model"],
            "object": "list",
            "usage": {"prompt_tokens": 1, "total_tokens": 1},
        }
        if request["model"] == "broken":
            return 500, {}, {"error": {"message": "out of memory"}}
        if path == "/v1/embeddings":
            self.before_embedding(request["input"])
            self.embedded += request["input"]
            data = [
                {"object": "embedding", "index": n, "embedding": self._vector(text)}
                for n, text in enumerate(request["input"])
            ]
            return 200, {}, usage | {"data": data}
        if path == "/v1/rerank":
            self.reranked.append(request)
            results = [
                {"index": n, "relevance_score": float("urgent" in text) + n / 100}
                for n, text in enumerate(request["documents"])
            ]
            return 200, {}, usage | {"results": sorted(results, key=lambda each: -each["relevance_score"])}
        return super()._answer(path, request)
