//! A plan uses the columns that its generated columns are made from.

use serde_json::json;

use crate::{pipeline, play::Database};

#[tokio::test]
async fn base_columns_are_found_whatever_the_quotes_in_the_expression_hold() {
    let mut wrong = Vec::new();
    for (base, expression) in [
        ("a", r"concat('plain', a)"),
        ("a", r"concat('it''s', a)"),
        ("a", r"concat('it''s', a, 'it''s')"),
        ("a", r"concat('''`other`''', a)"),
        ("a", r"concat('\\', a, '\\''', '\n\r\0\Z')"),
        ("it's", r"upper(`it's`)"),
        (r"back\slash", r"upper(`back\slash`)"),
        ("back`tick", r"upper(`back``tick`)"),
        ("two\nlines", "upper(`two\nlines`)"),
        ("größe", "concat('é''😀', größe)"),
        ("名前", "upper(名前)"),
    ] {
        let schema = format!(
            "create table films (id int primary key, other text, `{}` text, \
             made text as ({expression}))",
            base.replace('`', "``")
        );
        let database = Database::new(&schema).await;
        let tables = json!([{"name": "film", "table": "films", "columns": ["id", "made"]}]);
        let resource = pipeline::resource(&database.uri, &tables);
        let source = pipeline::open(&database.uri);

        let draft = source.inspection().draft(&resource.spec.tables, None).await;
        let draft = draft.unwrap();
        assert_eq!(draft.problems, []);
        let used = &draft.plan.tables[0].columns;
        if !used.contains_key(base) || used.contains_key("other") {
            wrong.push(expression);
        }
    }
    assert_eq!(wrong, [""; 0]);
}
