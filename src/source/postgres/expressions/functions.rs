//! The functions that an expression calls, and whether their results can change or fail.
//!
//! PostgreSQL calls a function IMMUTABLE if its result follows from its arguments alone. The result
//! of a STABLE function can also depend on settings, on tables or on the time.

use serde::Deserialize;

use super::nodes::{function_oid, is_among};
use crate::{
    fault::Result,
    source::{
        postgres::{catalog::node_tree::TreeNode, connection::client::Connection},
        schema::Object,
        sql::objections,
    },
};

/// The `pg_proc.provolatile` of an IMMUTABLE function.
const IMMUTABLE: char = 'i';
/// The `pg_proc.provolatile` of a STABLE function.
const STABLE: char = 's';

/// Built-in functions that are STABLE only because of settings that indexpipe pins, or because they
/// call the output functions of types. The list is also in docs/reference.md.
const HARMLESS: &str = "anytextcat array_to_json array_to_string concat concat_ws convert_from \
    convert_to date date_add date_bin date_part date_subtract date_trunc extract format json_agg \
    json_agg_strict jsonb_agg_strict json_object_agg_strict json_build_array json_build_object \
    json_object_agg jsonb_agg jsonb_build_array jsonb_build_object jsonb_object_agg length \
    make_timestamptz money numeric overlaps quote_literal quote_nullable row_to_json textanycat \
    time timestamp timestamptz timezone to_char to_date to_json to_jsonb to_number to_timestamp \
    generate_series json_to_record json_to_recordset jsonb_to_record jsonb_to_recordset";

/// How the names begin of the functions behind the operators on dates, timestamps and intervals.
/// Those functions are harmless too.
const HARMLESS_PREFIXES: [&str; 4] = ["date_", "timestamp_", "timestamptz_", "interval_pl_"];

/// The built-in functions that give the time at which the transaction began.
const COMPARABLE_CLOCKS: &str = "now transaction_timestamp";

/// The other built-in functions that read the clock, unless they are IMMUTABLE.
const OTHER_CLOCKS: &str = "age clock_timestamp statement_timestamp timeofday";

/// Built-in functions that tell who is reading, beside those whose names end in `_privilege`.
const SESSION_FUNCTIONS: &str = "current_setting current_user inet_client_addr pg_has_role \
    row_security_active session_user system_user";

/// Built-in functions that give a value for any arguments. Only functions that are common in joins
/// are listed.
const INFALLIBLE: &str = "btrim jsonb_extract_path_text jsonb_object_field \
    jsonb_object_field_text left lower ltrim md5 replace right rtrim text textcat texteq upper";

/// Gives a [`CalledFunction`] for each function in `$1`, and for that of each operator in `$2`.
const FUNCTIONS_QUERY: &str = "select json_build_object(
        'oid', oid::int8,
        'name', proname,
        'is_builtin', pronamespace = 'pg_catalog'::regnamespace,
        'gives_timetz', prorettype = 'timetz'::regtype,
        'arguments_with_unsteady_default', case
            when proargdefaults::text like '%{SQLVALUEFUNCTION%' or exists (
                select from regexp_matches(
                    pg_proc.proargdefaults::text, 'funcid ([0-9]+)', 'g') called
                join pg_proc f on f.oid = called[1]::oid and f.provolatile <> 'i')
            then pronargs end,
        'is_aggregate', prokind = 'a',
        'returns_set', proretset,
        'names_the_session', pronamespace <> 'pg_catalog'::regnamespace
            and concat(prosrc, pg_get_function_sqlbody(oid))
                ~* '\\m(current_setting|current_user|current_role|session_user|pg_has_role)\\M',
        'volatility', provolatile::text)
    from pg_proc
    where oid = any($1::oid[] || array(
        select oprcode::oid from pg_operator where oid = any($2::oid[])))
    order by proname";

/// What the catalog says about a function that an expression calls.
#[derive(Deserialize)]
pub struct CalledFunction {
    pub oid: u32,
    pub name: String,
    pub is_builtin: bool,
    pub is_aggregate: bool,
    pub returns_set: bool,
    /// Whether the text of a user's function names something that tells who is reading.
    names_the_session: bool,
    /// The function's `pg_proc.provolatile`.
    volatility: char,
    /// Whether the result is a time with a zone. A zone that is given by name has today's offset.
    gives_timetz: bool,
    /// How many arguments the function takes. Set only if the default of one is not IMMUTABLE.
    arguments_with_unsteady_default: Option<usize>,
}

impl CalledFunction {
    /// Reads the functions with these OIDs, and those behind the operators among `dependencies`.
    ///
    /// The operators are needed because a comparison of rows names its operators in the parse tree,
    /// and does not name their functions.
    pub async fn read(
        connection: &Connection,
        oids: &[u32],
        dependencies: &[Object],
    ) -> Result<Vec<Self>> {
        let dependency_oids: Vec<u32> = dependencies.iter().map(|&(_, oid)| oid).collect();
        let functions = connection
            .json(FUNCTIONS_QUERY, &[&oids, &dependency_oids])
            .await?;
        Ok(functions)
    }

    pub fn is_immutable(&self) -> bool {
        self.volatility == IMMUTABLE
    }

    /// Returns true if the function always gives us the same result for the same arguments.
    pub fn is_harmless(&self) -> bool {
        match self.volatility {
            IMMUTABLE => true,
            STABLE => self.is_builtin && self.has_harmless_name() && !self.gives_timetz,
            _ => false,
        }
    }

    /// Returns true if the function gives the time that a boundary is compared with.
    pub fn is_comparable_clock(&self) -> bool {
        self.is_builtin && is_among(&self.name, COMPARABLE_CLOCKS)
    }

    /// Returns true if the function reads the clock in any other way.
    pub fn is_other_clock(&self) -> bool {
        self.is_builtin && !self.is_immutable() && is_among(&self.name, OTHER_CLOCKS)
    }

    /// Returns true if the function's result can depend on who calls it.
    pub fn reads_the_session(&self) -> bool {
        if self.is_builtin {
            return is_among(&self.name, SESSION_FUNCTIONS) || self.name.ends_with("_privilege");
        }
        self.names_the_session && !self.is_immutable()
    }

    /// Returns true if this is a user's function that an entry lists under `functions`.
    pub fn is_admitted(&self, admitted: &[String]) -> bool {
        !self.is_builtin && objections::is_admitted(&self.name, admitted)
    }

    /// Returns true if the function is known to give a value for any arguments.
    pub fn is_infallible(&self) -> bool {
        self.is_builtin && is_among(&self.name, INFALLIBLE)
    }

    /// Returns true if a call with text arguments is taken to need a collation.
    pub fn needs_collation(&self) -> bool {
        self.is_builtin && self.name != "textcat" && !self.has_harmless_name()
    }

    /// Returns true if `node` calls this function and leaves out an argument, while the function
    /// has a default that can change.
    pub fn takes_unsteady_default_in(&self, node: &TreeNode) -> bool {
        let Some(all_arguments) = self.arguments_with_unsteady_default else {
            return false;
        };
        let given_arguments = node.children_in(":args").count();
        function_oid(node) == Some(self.oid) && given_arguments < all_arguments
    }

    fn has_harmless_name(&self) -> bool {
        let mut prefixes = HARMLESS_PREFIXES.iter();
        is_among(&self.name, HARMLESS) || prefixes.any(|prefix| self.name.starts_with(prefix))
    }
}
