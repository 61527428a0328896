#!/usr/bin/env python3
"""Prints the product that is nearest in meaning to some words. Usage: search.py WORDS [ALIAS]

It reads MODEL_URL, SEARCH_URL and SEARCH_ENGINE, as the local stack's .stack/env sets them.
"""

import json
import os
import sys
from typing import Any
from urllib.request import Request, urlopen

# The one in pipeline.yaml: a query's vector means something only beside vectors of the same model.
MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def post(url: str, body: dict[str, Any]) -> Any:
    request = Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    with urlopen(request) as response:
        return json.load(response)


def nearest(words: str, alias: str) -> Any:
    answer = post(f"{os.environ['MODEL_URL']}/v1/embeddings", {"model": MODEL, "input": [words]})
    vector = answer["data"][0]["embedding"]
    knn: dict[str, Any] = {"vector": {"vector": vector, "k": 10}}
    if os.environ["SEARCH_ENGINE"] == "elasticsearch":
        knn = {"field": "vector", "query_vector": vector, "num_candidates": 10}
    search = {"query": {"knn": knn}, "size": 1, "_source": {"excludes": ["vector"]}}
    return post(f"{os.environ['SEARCH_URL']}/{alias}/_search", search)["hits"]["hits"][0]["_source"]


if __name__ == "__main__":
    print(json.dumps(nearest(sys.argv[1], sys.argv[2] if len(sys.argv) > 2 else "shop")))
