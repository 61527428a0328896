//! Stands in for Debezium: triggers record each changed row as an event.

use indexpipe::{
    document::plan::Plan,
    source::postgres::sql::{identifier, literal},
};
use tokio_postgres::Client;

const RECORDER: &str = "create schema capture;
    create table capture.events (position serial, event text);
    -- Debezium gives JSON as text.
    create function capture.spell(relation oid, whole json) returns json language sql return (
        select json_object_agg(key, case when atttypid in ('json'::regtype, 'jsonb'::regtype) and value::text <> 'null'
            then to_json(value::text) else value end)
        from json_each(whole) join pg_attribute on attrelid = relation and attname = key);
    create function capture.record() returns trigger language plpgsql as $$ begin
        insert into capture.events (event) values (json_build_object(
            'op', case tg_op when 'INSERT' then 'c' when 'UPDATE' then 'u' else 'd' end,
            'before', capture.spell(tg_relid, to_json(old)), 'after', capture.spell(tg_relid, to_json(new)),
            'source', json_build_object('schema', tg_argv[0], 'table', tg_argv[1], 'ts_us', 0)));
        return null;
    end $$";

/// A partition's rows come under the name of the whole table, as they do from the publication.
pub async fn record(client: &Client, plan: &Plan) {
    client.batch_execute(RECORDER).await.unwrap();
    for table in &plan.tables {
        let trigger = format!(
            "create trigger record after insert or update or delete on {}.{} \
             for each row execute function capture.record({}, {})",
            identifier(&table.name.schema),
            identifier(&table.name.name),
            literal(&table.name.schema),
            literal(&table.name.name)
        );
        client.batch_execute(&trigger).await.unwrap();
    }
}

/// The events since the last call.
pub async fn take(client: &Client) -> Vec<String> {
    let query = "with taken as (delete from capture.events returning *) select event from taken order by position";
    client
        .query(query, &[])
        .await
        .unwrap()
        .iter()
        .map(|row| row.get(0))
        .collect()
}
