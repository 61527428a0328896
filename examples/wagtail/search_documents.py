"""The view that gives indexpipe the documents of Wagtail's own serializer. Copy it into your site."""

import json
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST
from wagtail.models import get_page_models
from wagtail.search.backends import get_search_backend


@csrf_exempt
@require_POST
def search_documents(request: HttpRequest) -> HttpResponse:
    # The documents include drafts and private pages, so only the pipeline may ask for them.
    authorization = request.headers.get("Authorization", "")
    if not constant_time_compare(authorization, f"Bearer {settings.SEARCH_DOCUMENTS_KEY}"):
        return HttpResponse(status=401)

    body = json.loads(request.body)
    if body["version"] != settings.SEARCH_DOCUMENTS_VERSION:
        return HttpResponse(status=409)

    backend = get_search_backend()
    ids = [sent["id"] for sent in body["documents"]]
    documents = {}
    for model in get_page_models():
        mapping = backend.mapping_class(model)
        for page in model.get_indexed_objects().filter(pk__in=ids):
            documents[str(page.pk)] = with_sorted_lists(mapping.get_document(page))

    # The search client's encoder writes dates and decimals just as Wagtail's own indexing does.
    answer = {"documents": [{"id": page_id, "document": documents.get(page_id)} for page_id in ids]}
    return HttpResponse(backend.es.transport.serializer.dumps(answer), content_type="application/json")


def with_sorted_lists(document: dict[str, Any]) -> dict[str, Any]:
    """Wagtail lists tags in whatever order the database gives, and a proof needs the same answer each time."""
    return {name: sorted(value, key=str) if isinstance(value, list) else value for name, value in document.items()}
