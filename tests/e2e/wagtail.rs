//! `examples/wagtail`: Wagtail's own index is taken over, and its own search goes on working.

use std::{
    collections::BTreeMap,
    net::{TcpListener, TcpStream},
    process::{Child, Command, Stdio},
};

use serde_json::Value;
use tempfile::TempDir;

use crate::harness::*;

const KEY: &str = "top-secret";

/// A copy of the example, whose code the test can change and deploy.
struct Site {
    folder: TempDir,
    environment: Vec<(&'static str, String)>,
    address: String,
    server: Option<Child>,
}

impl Site {
    fn new(rig: &Rig) -> Self {
        let folder = TempDir::new().unwrap();
        run(
            "cp",
            &["-r", "examples/wagtail/.", folder.path().to_str().unwrap()],
            "",
        )
        .ok();
        let environment = vec![
            ("DJANGO_SETTINGS_MODULE", "settings".into()),
            ("PYTHONPATH", ".".into()),
            ("PYTHONDONTWRITEBYTECODE", "1".into()),
            ("PGHOST", "127.0.0.1".into()),
            ("PGPORT", rig.server.port.to_string()),
            ("PGDATABASE", rig.database.clone()),
            ("PGUSER", rig.database.clone()),
            ("PGPASSWORD", "unprivileged".into()),
            ("INDEX_PREFIX", format!("{}-", rig.namespace)),
            ("SEARCH_DOCUMENTS_KEY", KEY.into()),
        ];
        let free_address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr();
        Self {
            folder,
            environment,
            address: free_address.unwrap().to_string(),
            server: None,
        }
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(format!("{}/bin/django-admin", env("WAGTAIL")));
        command
            .args(arguments)
            .current_dir(&self.folder)
            .envs(self.environment.clone());
        command
    }

    #[track_caller]
    fn admin(&self, arguments: &[&str]) -> String {
        succeed(self.command(arguments))
    }

    #[track_caller]
    fn python(&self, code: &str) -> String {
        self.admin(&["shell", "--verbosity", "0", "--command", code])
    }

    fn edit(&self, file: &str, old: &str, new: &str) {
        let path = self.folder.path().join(file);
        let text = std::fs::read_to_string(&path).unwrap();
        assert!(text.contains(old), "{file} has no {old}");
        std::fs::write(path, text.replace(old, new)).unwrap();
    }

    fn migrate(&self) {
        self.admin(&["makemigrations", "blog", "--noinput"]);
        self.admin(&["migrate"]);
    }

    /// Replaces the server by one that runs the present code.
    fn deploy(&mut self) {
        self.stop();
        let mut command = self.command(&["runserver", "--noreload", &self.address]);
        self.server = Some(
            command
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
        eventually("the site", || TcpStream::connect(&self.address).is_ok());
    }

    fn stop(&mut self) {
        if let Some(mut server) = self.server.take() {
            server.kill().unwrap();
            server.wait().unwrap();
        }
    }

    /// Waits until Wagtail's own search finds so many live pages.
    #[track_caller]
    fn finds(&self, words: &str, pages: usize) {
        let code = format!("print(len(list(Page.objects.live().search({words:?}))))");
        within(patience(), words, || {
            let found = self.python(&code);
            (found.trim() == pages.to_string())
                .then_some(())
                .ok_or(found)
        });
    }

    /// Has Wagtail build an index of its own, and waits until the pipeline's says the same.
    #[track_caller]
    fn assert_as_wagtail_would_index(&self, rig: &Rig) {
        let prefix = format!("{}-reference-", rig.namespace);
        let mut command = self.command(&["update_index"]);
        command.env("INDEX_PREFIX", &prefix);
        succeed(command);

        let reference = format!("{prefix}wagtailcore_page");
        let wanted = documents(&reference);
        assert!(wanted.len() > 50);
        eventually("Wagtail's documents", || documents(&rig.alias) == wanted);
        assert_eq!(properties(&rig.alias), properties(&reference));
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.stop();
    }
}

#[track_caller]
fn succeed(mut command: Command) -> String {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

/// Returns an index's documents by id, with their lists sorted.
fn documents(index: &str) -> BTreeMap<String, Value> {
    let mut by_id = BTreeMap::new();
    let keep = |hits: Vec<search::Hit>| {
        for hit in hits {
            let mut document: Value = serde_json::from_str(hit.source.get()).unwrap();
            let members = document.as_object_mut().unwrap().values_mut();
            for list in members.filter_map(Value::as_array_mut) {
                list.sort_by_key(Value::to_string);
            }
            by_id.insert(hit.id, document);
        }
        Ok(())
    };
    search::each_page(index, keep).unwrap();
    by_id
}

fn properties(alias: &str) -> Value {
    let mut mappings = search::call("GET", &format!("{alias}/_mapping"), "");
    mappings[&search::behind(alias)[0]]["mappings"]["properties"].take()
}

fn take_over(rig: Rig, site: &mut Site) -> Rig {
    site.migrate();
    site.python(&std::fs::read_to_string("examples/wagtail/fill.py").unwrap());
    site.admin(&["update_index"]);
    site.deploy();

    let example = std::fs::read_to_string("examples/wagtail/pipeline.yaml").unwrap();
    let mut spec = yaml(&example)["spec"].take();
    for service in ["source", "kafka", "connect", "search"] {
        spec.as_object_mut().unwrap().remove(service);
    }
    let mut rig = rig.with(spec);
    rig.alias = format!("{}-wagtailcore_page", rig.namespace);
    rig.spec["index"]["alias"] = rig.alias.clone().into();
    rig.spec["transform"]["url"] = format!("http://{}/search-documents/", site.address).into();
    rig.secret("blog", json!({"searchDocumentsKey": KEY}));
    rig.grant();

    let wagtails_index = search::behind(&rig.alias);
    rig.apply();
    let status = rig.holds(&["Ready", "Verified"]);
    assert_ne!(search::behind(&rig.alias), wagtails_index);
    let compared = status.verification.unwrap();
    let live = compared.live.unwrap();
    assert_eq!(
        [compared.checked, live.missing, live.extra, live.differing],
        [62, 0, 0, 0]
    );
    println!("{}", rig.cli(&["report"]).ok());
    rig
}

fn edit_pages(site: &Site) {
    site.finds("glaciers", 12);
    site.python(
        "page = ArticlePage.objects.get(title__endswith='part 1')
page.body = [('paragraph', '<p>A <i>narwhal</i> surfaced.</p>')]
page.tags.add('whales')
page.save_revision().publish()
ArticlePage.objects.get(title__endswith='part 6').unpublish()
ArticlePage.objects.get(title__endswith='part 11').delete()
ArticlePage.objects.get(title__endswith='part 2').move(page, pos='last-child')
Author.objects.filter(name='Desk B').update(name='Newsroom')
Author.objects.get(name='Desk C').delete()
Tag.objects.filter(name='orchids').update(name='vanilla')",
    );
    site.finds("narwhal", 1);
    site.finds("whales", 1);
    site.finds("glaciers", 10);
    site.finds("newsroom", 18);
    site.finds("vanilla", 12);
}

#[test]
#[ignore = "make test-wagtail"]
fn its_index_is_taken_over_and_follows_its_edits_and_migrations() {
    let rig = Rig::new().unprivileged();
    let mut site = Site::new(&rig);
    let mut rig = take_over(rig, &mut site);
    let first = rig.live();

    edit_pages(&site);
    site.assert_as_wagtail_would_index(&rig);
    rig.assert_gaps(0);

    // The former code fails between this migration and its deploy, since a column has a new name.
    site.edit(
        "blog/models.py",
        "max_length=100",
        "max_length=200, db_index=True, db_column='full_name'",
    );
    site.edit(
        "blog/models.py",
        "    tags = ",
        "    subtitle = models.TextField(default='A zeppelin')\n    tags = ",
    );
    site.migrate();
    site.python("Author.objects.filter(name='Newsroom').update(name='Bureau')");
    rig.until("the outage", |status| {
        json!(status.conditions).to_string().contains("answers 500")
    });
    site.deploy();
    site.finds("bureau", 18);
    assert_eq!(
        rig.holds(&["Ready", "Fresh", "Verified"])
            .live
            .unwrap()
            .index,
        first
    );

    // One commit has the new field searched: in the models, and in the spec.
    site.edit(
        "blog/models.py",
        "index.SearchField(\"intro\"),",
        "index.SearchField(\"intro\"), index.SearchField(\"subtitle\"),",
    );
    site.edit("settings.py", "VERSION = \"1\"", "VERSION = \"2\"");
    site.deploy();
    site.python(
        "ArticlePage.objects.filter(title__endswith='part 3').update(subtitle='A gondola')",
    );
    rig.spec["transform"]["version"] = "2".into();
    rig.spec["index"]["mappings"]["properties"]["blog_articlepage__subtitle"] =
        json!({"type": "text", "copy_to": ["_all_text"]});
    rig.apply();
    assert_ne!(
        rig.holds(&["Ready", "Fresh", "Verified"])
            .live
            .unwrap()
            .index,
        first
    );
    site.finds("zeppelin", 57);
    site.finds("gondola", 1);
    site.assert_as_wagtail_would_index(&rig);
    assert!(!rig.events().concat().contains("AwaitingApproval"));
}
