//! Finds out which privileges the user lacks, by running statements that need them.

use crate::{
    api::Reason,
    document::plan::Plan,
    fault::{Fault, Result},
    source::mysql::{
        catalog::server::ServerFacts,
        connection::{error::DENIED, pool::Pool},
        own_schema::own_table,
        sql::{self, identifier},
    },
};

/// The privileges that the user needs on the pipeline's own schema, each with a statement that
/// needs it. No statement has an effect: `{table}` never exists, and cannot be made with two
/// columns of one name.
const OWN_SCHEMA_PRIVILEGES: [(&str, &str); 6] = [
    ("SELECT", "select 1 from {table}"),
    ("INSERT", "insert into {table} values ()"),
    ("UPDATE", "update {table} set n = 0"),
    ("DELETE", "delete from {table}"),
    ("CREATE", "create table {table} (n int, n int)"),
    ("DROP", "drop table {table}"),
];

/// Returns the GRANT for all that the user needs on the pipeline's own schema.
pub fn own_schema_grant(schema: &str, account: &str) -> String {
    let privileges = sql::list(OWN_SCHEMA_PRIVILEGES.map(|(name, _)| name));
    let schema = identifier(schema);
    format!("GRANT {privileges} ON {schema}.* TO {account};")
}

/// Returns the GRANT for reading a table. `table` is its name in SQL.
pub fn select_grant(table: &str, account: &str) -> String {
    format!("GRANT SELECT ON {table} TO {account};")
}

/// Returns a problem if the user lacks any privilege on the pipeline's own schema.
pub async fn own_schema_problem(
    pool: &Pool,
    server: &ServerFacts,
    schema: &str,
) -> Result<Option<Fault>> {
    let table = own_table(schema, "never_made");
    let mut connection = pool.get().await?;

    let mut lacking = Vec::new();
    for (privilege, template) in OWN_SCHEMA_PRIVILEGES {
        match connection.run(&template.replace("{table}", &table)).await {
            Err(error) if error.has_code_in(&DENIED) => lacking.push(privilege),
            Err(error) if error.server_error().is_none() => return Err(error.into()),
            // Any other answer shows that the user has the privilege.
            _ => {}
        }
    }
    if lacking.is_empty() {
        return Ok(None);
    }

    let message = format!(
        "User {} lacks {} on the pipeline's own schema, which holds its tickets and markers. \
         Run: {}",
        server.account,
        lacking.join(", "),
        own_schema_grant(schema, &server.account)
    );
    Ok(Some(Fault::new(Reason::PermissionDenied, message)))
}

/// Returns a problem for each of the plan's tables whose definition the user may not read. Debezium
/// reads each definition, and grants on single columns do not allow that.
pub async fn definition_problems(
    pool: &Pool,
    server: &ServerFacts,
    plan: &Plan,
) -> Result<Vec<Fault>> {
    let mut connection = pool.get().await?;
    let mut problems = Vec::new();
    for used in &plan.tables {
        let table = sql::table(&used.name);
        match connection.run(&format!("show create table {table}")).await {
            Ok(_) => {}
            Err(error) if error.has_code_in(&DENIED) => {
                let message = format!(
                    "Entry {}: the connector needs a grant on the whole of {}. Run: {}",
                    used.entry,
                    used.name,
                    select_grant(&table, &server.account)
                );
                problems.push(Fault::new(Reason::PermissionDenied, message));
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(problems)
}
