"""The settings of a small Wagtail site. The database is named by PGHOST, PGDATABASE and the like."""

import os

SECRET_KEY = "only-for-this-example"
ALLOWED_HOSTS = ["127.0.0.1"]
ROOT_URLCONF = "urls"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
STATIC_URL = "/static/"
WAGTAIL_SITE_NAME = "Blog"
WAGTAILADMIN_BASE_URL = "http://127.0.0.1:8000"

DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}}

INSTALLED_APPS = [
    "blog",
    "wagtail.admin",
    "wagtail.documents",
    "wagtail.images",
    "wagtail.search",
    "wagtail.users",
    "wagtail",
    "taggit",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.postgres",
    "django.contrib.staticfiles",
]

WAGTAILSEARCH_BACKENDS = {
    "default": {
        "BACKEND": "wagtail.search.backends.opensearch3",
        "URLS": [os.environ["SEARCH_URL"]],
        "INDEX_PREFIX": os.environ.get("INDEX_PREFIX", ""),
        # From the cut-over on, Wagtail only searches. The pipeline does all the writing.
        "AUTO_UPDATE": False,
    }
}

SEARCH_DOCUMENTS_KEY = os.environ["SEARCH_DOCUMENTS_KEY"]
# Raise this, and transform.version in pipeline.yaml, whenever search_fields change.
SEARCH_DOCUMENTS_VERSION = "1"
