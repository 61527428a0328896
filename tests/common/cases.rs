//! Situations that broke other indexers, from `cases.yaml`, and documents of real applications, from `documents.yaml`.

use serde::Deserialize;

use super::scenario::Scenario;

/// Its `expected` gives only the documents. The other two are expressions over one, named `d`.
#[derive(Deserialize)]
struct Case {
    id: Option<String>,
    routing: Option<String>,
    #[serde(flatten)]
    scenario: Scenario,
}

pub fn all() -> Vec<Scenario> {
    let cases: Vec<Case> = serde_yaml::from_str(concat!(
        include_str!("cases.yaml"),
        include_str!("documents.yaml")
    ))
    .unwrap();
    let with_ids = |Case {
                        id,
                        routing,
                        scenario,
                    }| {
        let id = id.as_deref().unwrap_or("d ->> 'id'");
        let routing = routing.as_deref().unwrap_or("null::text");
        let expected = format!(
            "select {id} as id, {routing} as routing, d as document from ({}) t (d)",
            scenario.expected
        );
        Scenario {
            expected,
            ..scenario
        }
    };
    cases.into_iter().map(with_ids).collect()
}

pub fn named(start: &str) -> Scenario {
    all()
        .into_iter()
        .find(|case| case.name.starts_with(start))
        .unwrap()
}

/// Makes a test of each case, which gives its scenario to `$play`.
macro_rules! test_each_case {
    ($play:path) => {
        $crate::common::cases::test_each_case! { $play;
            children_move_and_cascade: "children move",
            one_table_in_several_places: "one table",
            a_tree_regrafted_and_made_a_cycle: "a tree",
            a_junction_with_no_primary_key: "a junction",
            a_join_on_an_ordinary_column: "a join on",
            awkward_names: "awkward names",
            uuid_and_enum_keys: "uuid and enum",
            composite_ids_that_collide_when_joined: "composite ids",
            partitions: "a row moves",
            a_large_value_left_alone: "a large value",
            truncate: "truncate",
            numbers_and_dates_at_their_edges: "numbers and dates",
            a_sum_three_tables_down: "a sum three",
            a_filter_over_hidden_entries: "a post that",
            a_fallback_and_an_order_by_a_count: "a fallback",
            a_polymorphic_owner: "an owner",
            joins_by_expression_and_array: "joins by",
            spread_and_omit: "a key for each",
            routes_that_change: "issues routed",
            routed_rows_that_a_child_excludes: "routed rows",
            values_on_which_a_join_fails: "values on which",
            lists_of_arrays_and_own_names: "lists of arrays",
            stored_json_under_spread_and_omit: "stored json",
        }
    };
    ($play:path; $($test:ident: $name:literal,)*) => {
        $(#[test] fn $test() { $play($crate::common::cases::named($name)) })*

        #[test]
        fn every_case_is_a_test() {
            assert_eq!($crate::common::cases::all().len(), [$($name),*].len());
        }
    };
}

pub(crate) use test_each_case;
