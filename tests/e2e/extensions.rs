//! The types of PostGIS, pgvector and hstore.

use crate::harness::*;

const PLACES: &str = "create extension postgis; create extension vector; create extension hstore;
    create table places (id int primary key, spot geography(point), projected geometry(point, 3857), area geometry,
        dense vector(3), half halfvec(2), sparse sparsevec(3), labels hstore);
    insert into places values (1, 'point(13.5 52.25)', 'srid=3857;point(0 0)', 'polygon((0 0, 2 0, 2 2, 0 0))',
        '[1,0.5,-2]', '[1,2]', '{2:7}/3', 'a=>1, b=>NULL'), (2, 'point empty', null, null, null, null, null, null)";

#[test]
fn points_shapes_and_vectors_can_be_searched() {
    let tables = "[{name: place, table: places, columns: [id, spot, projected, area, dense, half, sparse, labels], omit: [Nulls]}]";
    let first = json!({
        "id": 1, "spot": {"type": "Point", "coordinates": [13.5, 52.25]}, "projected": {"type": "Point", "coordinates": [0, 0]},
        "area": {"type": "Polygon", "coordinates": [[[0, 0], [2, 0], [2, 2], [0, 0]]]},
        "dense": [1, 0.5, -2], "half": [1, 2], "sparse": [0, 7, 0], "labels": {"a": "1", "b": null},
    });
    let expected =
        format!("select '1' as id, '{first}'::jsonb as document union select '2', '{{\"id\": 2}}'");
    let mut rig = Rig::new().schema(PLACES, tables, &expected).unprivileged();
    // The Elasticsearch build of the stack lacks the module with geo_shape.
    let has_shapes = env("SEARCH_ENGINE") != "elasticsearch";
    if !has_shapes {
        rig.spec["index"]["mappings"] =
            json!({"properties": {"area": {"type": "object", "enabled": false}}});
    }
    let rig = rig.started();
    let near = |lon: f64| {
        search::count(
            &rig.alias,
            json!({"geo_distance": {"distance": "5km", "spot": {"lat": 52.25, "lon": lon}}}),
        )
    };
    assert_eq!((near(13.52), near(14.0)), (Some(1), Some(0)));
    let shape =
        json!({"geo_shape": {"area": {"shape": {"type": "point", "coordinates": [1.5, 0.5]}}}});
    assert_eq!(search::count(&rig.alias, shape), has_shapes.then_some(1));
    rig.db
        .run("update places set spot = 'point(14 52.25)' where id = 1");
    eventually("the point to move", || near(14.0) == Some(1));
    rig.db
        .run("update places set dense = '[3,2,1]' where id = 1");
    eventually("the vector to change", || {
        search::document(&rig.alias, "1")["dense"] == json!([3, 2, 1])
    });
    rig.db
        .run("update places set area = 'circularstring(0 0, 1 1, 2 0)' where id = 2");
    eventually("the arc", || {
        search::document(&rig.alias, "2")["area"]["type"] == "LineString"
    });
    rig.assert_sweep_finds_nothing();
    assert_eq!(rig.gaps(), 0);
}

/// The engines refuse a null in a list of points.
#[test]
fn a_list_of_points_has_no_nulls() {
    let all = "table: places, join: {'id * 0': 'id * 0'}, shape: List, value: spot";
    let tables = format!(
        "[{{name: place, table: places, fields: {{read: shown.value}}}}, {{name: shown, {all}}}]"
    );
    let points = json!([{"type": "Point", "coordinates": [13.5, 52.25]}]);
    let expected = format!(
        "select id::text, '{}'::jsonb as document from places",
        json!({"read": points, "shown": points})
    );
    Rig::new()
        .schema(PLACES, &tables, &expected)
        .unprivileged()
        .started();
}

/// Columns that are mapped for nearest-neighbour search. One has more digits than the engines' own 32 bits.
pub fn verify_vector_columns(rig: Rig) -> Rig {
    let schema = "create extension vector; create table chunks (id int primary key, dense vector(2), exact float8[]);
        insert into chunks values (1, '[0.1,2]', '{0.1234567890123,1}'), (2, null, null)";
    let expected = "select id::text, jsonb_build_object('dense', dense::text::jsonb, 'exact', exact) as document from chunks";
    let mut rig = rig
        .schema(
            schema,
            "[{name: chunk, table: chunks, columns: [dense, exact]}]",
            expected,
        )
        .unprivileged();
    let mut mapping = json!({"type": "dense_vector", "dims": 2});
    if !search::is_elasticsearch() {
        mapping = json!({"type": "knn_vector", "dimension": 2, "method": {"name": "hnsw", "engine": "lucene"}});
        rig.spec["index"]["settings"]["knn"] = true.into();
    }
    rig.spec["index"]["mappings"] = json!({"properties": {"dense": mapping, "exact": mapping}});

    // The engine's default, as an index of an earlier release has it.
    let setting = if search::is_elasticsearch() {
        "mapping.exclude_source_vectors"
    } else {
        "knn.derived_source.enabled"
    };
    rig.spec["index"]["settings"][setting] = true.into();
    rig.apply();
    let advice = rig.reason("Stalled", "VerificationFailed");
    assert!(
        advice.contains(setting) && !advice.contains("sweep"),
        "{advice}"
    );
    rig.spec["index"]["settings"][setting].take();
    let rig = rig.started();
    rig.step("update chunks set (dense, exact) = ('[3,0.7]', '{0.3333333333333333,-2}')");
    rig.assert_sweep_finds_nothing();
    rig
}

#[test]
fn vector_columns_verify() {
    verify_vector_columns(Rig::new());
}

/// Vectors as the first release gave them.
pub fn vectors_as_text(rig: Rig) -> Rig {
    let schema =
        "create extension vector; create table chunks (id int primary key, dense vector(2));
        insert into chunks values (1, '[1,2]')";
    let expected = "select id::text, jsonb_build_object('id', id, 'dense', dense::text) as document from chunks";
    rig.schema(
        schema,
        "[{name: chunk, table: chunks, columns: [id, dense]}]",
        expected,
    )
    .unprivileged()
}

#[test]
fn an_index_that_holds_vectors_as_text_keeps_them_so_until_it_is_rebuilt() {
    let rig = vectors_as_text(Rig::new());
    let index = rig.names().index(
        &indexpipe::api::Definition::of(
            &serde_json::from_value(yaml(&rig.manifest())["spec"].take()).unwrap(),
            0,
        )
        .revision(),
    );
    // What that release retained of a deleted pipeline.
    let system_id = rig
        .db
        .text("select system_identifier from pg_control_system()");
    let meta = json!({"indexpipe": {"owner": rig.names().owner(), "systemId": system_id}});
    let mappings = json!({"_meta": meta, "properties": {"dense": {"type": "keyword"}}});
    search::call(
        "PUT",
        &index,
        json!({"settings": {"number_of_replicas": 0}, "mappings": mappings, "aliases": {&rig.alias: {}}}),
    );
    search::fill(&index, &rig.db, &format!("({}) e", rig.expected));
    let rig = rig.started();
    rig.step("insert into chunks values (2, '[3,4]')");
    // A new index on the column has the spec planned again.
    rig.db.run("create index on chunks (dense)");
    rig.settled();
    assert_eq!(rig.recovered().live.unwrap().index, index);

    rig.request("rebuild");
    eventually("an array", || {
        search::document(&rig.alias, "2") == json!({"id": 2, "dense": [3, 4]})
    });

    // The changelog gives this cast.
    rig.patch(json!({"tables": yaml("[{name: chunk, table: chunks, columns: [id], fields: {dense: 'dense::text'}}]")}));
    rig.equal();
}
