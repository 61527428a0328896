from django.urls import path
from search_documents import search_documents

urlpatterns = [path("search-documents/", search_documents)]
