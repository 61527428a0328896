"""Publishes some articles through Wagtail's models. Run it with `django-admin shell < fill.py`."""

from blog.models import ArticlePage, Author
from wagtail.models import Page

TOPICS = ["sourdough", "glaciers", "cellos", "harbours", "orchids"]

home = Page.objects.get(depth=2)
authors = [Author.objects.create(name=f"Desk {letter}") for letter in "ABC"]
for number in range(60):
    topic = TOPICS[number % len(TOPICS)]
    article = ArticlePage(
        title=f"Notes on {topic}, part {number}",
        intro=f"<p>All about <b>{topic}</b> &amp; caf&eacute;s.</p><ul><li>One</li><li>Two</li></ul>",
        body=[
            ("paragraph", f"<h2>Why {topic}?</h2><p>Because of reason {number}.</p>"),
            ("quote", {"text": "Look twice, write once.", "source": "A proverb"}),
        ],
        author=authors[number % 3] if number % 10 else None,
    )
    article.tags.add(topic, f"volume {number % 4}", "notes")
    home.add_child(instance=article)
    article.save_revision().publish()
