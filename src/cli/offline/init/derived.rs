//! Begins the root's entry for a view or a query: guesses its id, and declares what has no path.

use anyhow::{Result, bail};

use super::{entries::ROOT_NAME, names, yaml};
use crate::{
    api::{Entry, Follow, Reason, Span},
    source::{Database, planner::Draft, schema::Table, text::list},
};

const POLL_EVERY: Span = Span::seconds(600);
/// How many columns are tried as the id, and how many first columns as an id together.
const MAX_CANDIDATES: usize = 6;
const MAX_ID_COLUMNS: usize = 3;
/// How many rows must have different ids.
const SAMPLE_ROWS: usize = 2000;

/// Returns the columns that a query gives, as a table.
pub async fn outline_of_query(database: &Database, query: &str) -> Result<Table> {
    let entry = Entry {
        name: ROOT_NAME.into(),
        query: Some(query.into()),
        ..Entry::default()
    };
    match database.inspection().outline(&entry).await? {
        Ok(outline) => Ok(outline),
        Err(problem) if problem.message.contains("functions: [") => bail!(
            "{problem}. init cannot tell what a function reads. So give it the query with a \
             constant in the call's place, and then put the call and those lines in the spec"
        ),
        Err(problem) => Err(problem.into()),
    }
}

/// Returns the lines that give the root its id and make it followable. `query` is `None` for a view.
pub async fn lines(
    database: &Database,
    root: &Table,
    query: Option<&str>,
    has_id_format: bool,
) -> Result<Vec<String>> {
    let mut trial = Trial::new(database, root, query);
    let id_line = trial.choose_id().await?;

    let mut lines = Vec::new();
    if !has_id_format {
        lines.push(id_line);
    }
    lines.extend(trial.declare_the_rest().await?);
    Ok(lines)
}

/// Plans the root with one id after another.
struct Trial<'a> {
    database: &'a Database,
    root: &'a Table,
    entry: Entry,
}

impl<'a> Trial<'a> {
    fn new(database: &'a Database, root: &'a Table, query: Option<&str>) -> Self {
        let mut entry = Entry {
            name: ROOT_NAME.into(),
            query: query.map(String::from),
            ..Entry::default()
        };
        if query.is_none() {
            entry.table = root.written_name();
        }
        Self {
            database,
            root,
            entry,
        }
    }

    async fn draft(&self) -> Result<Draft> {
        let entries = std::slice::from_ref(&self.entry);
        Ok(self.database.inspection().draft(entries, None).await?)
    }

    async fn draft_with_id(&mut self, id: &[String]) -> Result<Draft> {
        self.entry.id = Some(id.to_vec());
        self.entry.columns = Some(id.to_vec());
        self.draft().await
    }

    /// Gives the entry the likeliest id, and returns the line that says so.
    async fn choose_id(&mut self) -> Result<String> {
        let mut candidates = candidates(self.root);
        let Some(first) = candidates.first() else {
            bail!("{} has no columns; select at least an id", self.root.name);
        };

        // Each branch of a union has its own ids, even if no two are equal yet.
        let draft = self.draft_with_id(first).await?;
        let kind = draft.kind_columns.first();
        if let Some(kind) = kind {
            candidates.retain(|id| !id.contains(kind));
            for id in &mut candidates {
                id.insert(0, kind.clone());
            }
        }

        let id = self.best_of(candidates).await?;
        self.draft_with_id(&id).await?;
        if kind.is_some() {
            let parts: Vec<String> = id.iter().map(|column| format!("{{{column}}}")).collect();
            let format = parts.join("_");
            self.entry.id_format = Some(format.clone());
            let problems = self.draft().await?.problems;
            if !problems
                .iter()
                .any(|problem| problem.reason == Reason::InvalidSpec)
            {
                let format = yaml::scalar(&format);
                return Ok(format!(
                    "idFormat: {format}   # each branch of the union has its own ids"
                ));
            }
            self.entry.id_format = None;
        }
        let columns = yaml::scalars(&id);
        Ok(format!(
            "id: [{columns}]   # a guess: it must be unique, and never null"
        ))
    }

    /// Returns the first id that is unique in the first rows, and to which the fewest tables lack
    /// a path.
    async fn best_of(&mut self, candidates: Vec<Vec<String>>) -> Result<Vec<String>> {
        let mut ranked = Vec::new();
        for id in candidates {
            let draft = self.draft_with_id(&id).await?;
            let is_refused = draft
                .problems
                .iter()
                .any(|problem| problem.reason == Reason::UnsupportedKey);
            let is_unfit = is_refused || self.repeats_in_sample(&draft, &id).await;
            let rank = (is_unfit, draft.tables_without_path.len());
            ranked.push((rank, id));
            if rank == (false, 0) {
                break;
            }
        }
        let best = ranked.into_iter().min_by_key(|(rank, _)| *rank);
        Ok(best.map(|(_, id)| id).unwrap_or_default())
    }

    /// Returns true if an id is repeated or null among the first rows. Rows that cannot be read do
    /// not count against the id, since it is only a guess in any case.
    async fn repeats_in_sample(&self, draft: &Draft, id: &[String]) -> bool {
        let dialect = self.database.dialect();
        let rows = match draft.plan.nodes.first().and_then(|root| root.query()) {
            Some(query) => query.into(),
            None => dialect.table(&self.root.name),
        };
        let columns: Vec<String> = id.iter().map(|column| dialect.identifier(column)).collect();
        let mut or_has_null = String::new();
        for column in &columns {
            or_has_null += &format!(" or {column} is null");
        }
        let columns = list(columns);
        let statement = format!(
            "select count(*) from (select 1 as one from (select {columns} from {rows} as every_row \
             limit {SAMPLE_ROWS}) as sample group by {columns} having count(*) > 1{or_has_null}) as repeats"
        );
        let repeats = self
            .database
            .count(&draft.plan.search_path, &statement)
            .await;
        repeats.is_ok_and(|repeats| repeats > 0)
    }

    /// Returns the lines without which the entry would be refused. Fails if no line can help.
    async fn declare_the_rest(&mut self) -> Result<Vec<String>> {
        let draft = self.draft().await?;
        let mut lines = Vec::new();
        if draft.needs_poll {
            self.entry.poll = Some(POLL_EVERY);
            lines.push(
                "# Some changes give no event. Without this poll, `indexpipe check` says which."
                    .into(),
            );
            lines.push(format!(
                "poll: {POLL_EVERY}   # all documents are compared this often"
            ));
        }

        if !draft.tables_without_path.is_empty() {
            lines.push("follows:   # a change in one of these rebuilds every document; give a join where one holds".into());
        }
        for table in draft.tables_without_path {
            lines.push(format!(
                "  - {{table: {}, all: true}}",
                yaml::scalar(&table)
            ));
            self.entry.follows.get_or_insert_default().push(Follow {
                table,
                all: Some(true),
                ..Follow::default()
            });
        }

        if let Some(problem) = self.draft().await?.problems.first() {
            bail!("{problem}");
        }
        Ok(lines)
    }
}

/// Returns the lists of columns that may be the id, with the likeliest first: the column `id`, the
/// first column, those whose names end in `id`, and the first few columns together.
fn candidates(root: &Table) -> Vec<Vec<String>> {
    let columns: Vec<String> = root
        .columns
        .iter()
        .map(|column| column.name.clone())
        .collect();
    let ends_in_id = |name: &&String| name.ends_with("Id") || name.to_lowercase().ends_with("_id");

    let mut singles = Vec::from_iter(names::column_for(root, "id"));
    for column in columns
        .iter()
        .take(1)
        .chain(columns.iter().filter(ends_in_id))
    {
        if !singles.contains(&column) && singles.len() < MAX_CANDIDATES {
            singles.push(column);
        }
    }
    // In a union, the first column may be the kind.
    if let Some(second) = columns.get(1)
        && !singles.contains(&second)
    {
        singles.push(second);
    }

    let mut candidates: Vec<Vec<String>> = singles
        .into_iter()
        .map(|column| vec![column.clone()])
        .collect();
    for width in 2..=MAX_ID_COLUMNS.min(columns.len()) {
        candidates.push(columns[..width].to_vec());
    }
    candidates
}
