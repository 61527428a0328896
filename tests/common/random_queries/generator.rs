//! Draws queries over four small tables, and writes to those tables.
//!
//! Every table, subquery and view has the integer columns `k`, `a`, `b` and `v`, so any of them can
//! stand in for any other. Each result is fully determined by the rows.

use fastrand::Rng;
use indexpipe::api::DatabaseKind;

pub const TABLES: [&str; 4] = ["t0", "t1", "t2", "t3"];
pub const COLUMNS: [&str; 4] = ["k", "a", "b", "v"];
/// Few, so that rows meet often.
const VALUES: u32 = 6;

pub struct Generator {
    seed: u64,
    random: Rng,
    is_postgres: bool,
    favourite: Option<Barrier>,
    /// The higher this is, the rarer are the forms that can break a path.
    caution: u32,
    names_used: usize,
    aliases_of_tables: Vec<String>,
    /// The common table expressions that are in scope.
    ctes: Vec<String>,
    /// The name and the query of each view, in the order in which they must be created.
    pub views: Vec<(String, String)>,
}

/// A form through which no path may lead. A query that favours one has it often, and little else
/// that is refused, so that a wrong path through it would show.
#[derive(Clone, Copy, PartialEq)]
enum Barrier {
    Limit,
    Window,
}

/// A FROM clause, and the aliases that it brings into scope.
struct From {
    sql: String,
    aliases: Vec<String>,
    conditions: Vec<String>,
}

impl Generator {
    pub fn new(seed: u64, kind: DatabaseKind) -> Self {
        let mut random = Rng::with_seed(seed);
        let favourite = match random.u32(..6) {
            0 => Some(Barrier::Limit),
            1 => Some(Barrier::Window),
            _ => None,
        };
        let cautions = if favourite.is_some() {
            [8; 4]
        } else {
            [1, 2, 4, 8]
        };
        Self {
            favourite,
            caution: cautions[random.usize(..4)],
            seed,
            random,
            is_postgres: kind == DatabaseKind::Postgres,
            names_used: 0,
            aliases_of_tables: Vec::new(),
            ctes: Vec::new(),
            views: Vec::new(),
        }
    }

    pub fn one_in(&mut self, times: u32) -> bool {
        self.random.u32(..times) == 0
    }

    /// Says whether to use a form that can break a path.
    pub fn dares(&mut self, one_in: u32) -> bool {
        self.one_in(one_in * self.caution)
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    /// Returns a whole query.
    pub fn query(&mut self) -> String {
        let depth = self.pick(&[1, 1, 1, 2, 2, 3]);
        if !self.one_in(5) {
            return self.select(depth, None);
        }

        let name = self.new_name("c");
        let definition = if self.one_in(3) {
            self.recursive_cte(&name)
        } else {
            format!("{name} as ({})", self.select(depth - 1, None))
        };
        self.ctes.push(name);
        format!("with {definition} {}", self.select(depth, None))
    }

    /// Returns the name of a new view of a query.
    pub fn view_of(&mut self, query: String) -> String {
        let name = self.new_name(&format!("w{}_", self.seed));
        self.views.push((name.clone(), query));
        name
    }

    /// Returns statements that give every table new rows.
    pub fn first_rows(&mut self) -> String {
        let mut statements = Vec::new();
        for table in TABLES {
            statements.push(format!("delete from {table}"));
            for key in 0..VALUES {
                if !self.one_in(4) {
                    statements.push(self.insert(table, key));
                }
            }
        }
        statements.join("; ")
    }

    /// Returns one write, or several that are followed together.
    pub fn writes(&mut self, tables: &[&str]) -> String {
        let count = self.pick(&[1, 1, 1, 2, 4]);
        let writes: Vec<String> = (0..count).map(|_| self.write(tables)).collect();
        writes.join("; ")
    }

    fn write(&mut self, tables: &[&str]) -> String {
        let table = self.pick(tables);
        let key = self.random.u32(..VALUES);
        let column = self.pick(&COLUMNS[1..]);
        let value = self.stored_value();
        match self.random.u32(..8) {
            0 => format!("delete from {table} where k = {key}"),
            1 | 2 => format!(
                "delete from {table} where k = {key}; {}",
                self.insert(table, key)
            ),
            3 => {
                let old_key = (key + self.random.u32(1..VALUES)) % VALUES;
                format!(
                    "delete from {table} where k = {key}; update {table} set k = {key} where k = {old_key}"
                )
            }
            4 => format!("update {table} set {column} = {value} where a = {key}"),
            _ => format!("update {table} set {column} = {value} where k = {key}"),
        }
    }

    fn insert(&mut self, table: &str, key: u32) -> String {
        let values = [(); 3].map(|()| self.stored_value()).join(", ");
        format!("insert into {table} values ({key}, {values})")
    }

    fn stored_value(&mut self) -> String {
        if self.one_in(7) {
            "null".into()
        } else {
            self.random.u32(..VALUES).to_string()
        }
    }

    fn new_name(&mut self, prefix: &str) -> String {
        self.names_used += 1;
        format!("{prefix}{}", self.names_used)
    }

    /// Walks up or down a table whose `a` points at another row. UNION ends any cycle.
    fn recursive_cte(&mut self, name: &str) -> String {
        let start = self.pick(&TABLES);
        let table = self.pick(&[start, start, "t1"]);
        let step = self.pick(&["s.k = r.a", "s.a = r.k", "s.k = r.b"]);
        let key = self.pick(&["r.k", "r.k", "s.k"]);
        format!(
            "recursive {name} as (select k, a, b, v from {start} union \
             select {key}, s.a, s.b, s.v from {name} r join {table} s on {step})"
        )
    }

    /// `outer` is an alias of an enclosing query, with which the result is to be correlated.
    fn select(&mut self, depth: u32, outer: Option<&str>) -> String {
        if depth > 0 && self.one_in(6) {
            // INTERSECT and EXCEPT are refused in MySQL.
            let operator = if self.is_postgres {
                self.pick(&["union all", "union all", "union", "intersect", "except"])
            } else {
                self.pick(&["union all", "union"])
            };
            let left = self.select(depth - 1, outer);
            let right = self.select(depth - 1, outer);
            return format!("({left}) {operator} ({right})");
        }

        let from = self.from(depth, outer);
        let rows = from.with_conditions();
        let aliases = &from.aliases;
        let query = match self.random.u32(..10) {
            0..=2 => self.grouped(aliases, &rows),
            3 if self.is_postgres => {
                let values = self.values(0, aliases);
                let first = if self.dares(2) { 2 } else { 1 };
                format!(
                    "select distinct on ({first}) {} from {rows} order by {first}, 1, 2, 3, 4",
                    named(&values)
                )
            }
            4 => format!(
                "select distinct {} from {rows}",
                named(&self.values(depth, aliases))
            ),
            _ => format!("select {} from {rows}", named(&self.values(depth, aliases))),
        };

        let may_limit = !query.starts_with("select distinct on");
        let is_limited = (self.favourite == Some(Barrier::Limit) && self.one_in(2))
            || self.dares(if outer.is_some() { 2 } else { 6 });
        if may_limit && is_limited {
            let limit = self.pick(&["limit 1", "limit 3", "limit 2 offset 1"]);
            return format!("{query} order by 4, 3, 2, 1 {limit}");
        }
        query
    }

    fn grouped(&mut self, aliases: &[String], rows: &str) -> String {
        let group_count = if self.dares(6) {
            0
        } else {
            self.pick(&[1, 1, 2])
        };
        let mut groups = Vec::new();
        for _ in 0..group_count {
            let group = self.key_column(aliases);
            if !groups.contains(&group) {
                groups.push(group);
            }
        }
        let mut values = groups.clone();
        while values.len() < COLUMNS.len() {
            values.push(self.aggregate(aliases));
        }

        let mut query = format!("select {} from {rows}", named(&values));
        if !groups.is_empty() {
            let groups = groups.join(", ");
            query += &match (self.dares(6), self.is_postgres) {
                (true, true) => format!(" group by rollup ({groups})"),
                (true, false) => format!(" group by {groups} with rollup"),
                (false, _) => format!(" group by {groups}"),
            };
        }
        if self.one_in(5) {
            query += &format!(" having {} > 1", self.aggregate(aliases));
        }
        query
    }

    fn from(&mut self, depth: u32, outer: Option<&str>) -> From {
        let first = self.new_name("x");
        let mut from = From {
            sql: self.relation_as(depth, &first),
            aliases: vec![first],
            conditions: Vec::new(),
        };
        let joins = if depth == 0 {
            self.pick(&[0, 0, 1])
        } else {
            self.pick(&[0, 1, 1, 2])
        };
        for _ in 0..joins {
            self.add_join(&mut from, depth);
        }

        if let Some(outer) = outer {
            from.conditions
                .push(self.link(&from.aliases, &[outer.into()]));
        }
        if self.one_in(3) {
            from.conditions.push(self.condition(depth, &from.aliases));
        }
        from
    }

    fn add_join(&mut self, from: &mut From, depth: u32) {
        let alias = self.new_name("x");
        let mut link = self.link(std::slice::from_ref(&alias), &from.aliases);
        if self.one_in(5) {
            let condition = self.condition(0, std::slice::from_ref(&alias));
            link = format!("{link} and {condition}");
        }

        let is_first_join = from.aliases.len() == 1;
        from.sql += &match self.random.u32(..12) {
            0 | 1 if depth > 0 => {
                let outer = self.pick(&from.aliases);
                let kind = self.pick(&["join", "left join"]);
                let query = self.select(depth - 1, Some(&outer));
                format!(" {kind} lateral ({query}) {alias} on true")
            }
            2 => {
                from.conditions.push(link);
                format!(" cross join {}", self.relation_as(depth, &alias))
            }
            3 if is_first_join => {
                let kind = self.pick(&["join", "left join", "right join"]);
                let column = self.pick(&COLUMNS);
                format!(
                    " {kind} {} using ({column})",
                    self.relation_as(depth, &alias)
                )
            }
            4 => format!(" right join {} on {link}", self.relation_as(depth, &alias)),
            5 if self.is_postgres => {
                format!(" full join {} on {link}", self.relation_as(depth, &alias))
            }
            6..=8 => format!(" left join {} on {link}", self.relation_as(depth, &alias)),
            _ => format!(" join {} on {link}", self.relation_as(depth, &alias)),
        };
        from.aliases.push(alias);
    }

    fn relation_as(&mut self, depth: u32, alias: &str) -> String {
        let relation = self.relation(depth);
        if TABLES.contains(&relation.as_str()) {
            self.aliases_of_tables.push(alias.into());
        }
        format!("{relation} {alias}")
    }

    fn relation(&mut self, depth: u32) -> String {
        if !self.ctes.is_empty() && self.one_in(2) {
            return self.ctes[0].clone();
        }
        if depth == 0 || !self.one_in(3) {
            return self.pick(&TABLES).into();
        }
        if !self.one_in(4) {
            return format!("({})", self.select(depth - 1, None));
        }

        let ctes = std::mem::take(&mut self.ctes);
        let query = self.select(depth - 1, None);
        self.ctes = ctes;
        self.view_of(query)
    }

    /// Returns a condition between two sets of rows. Most are equalities.
    fn link(&mut self, ours: &[String], theirs: &[String]) -> String {
        let own = self.key_column(ours);
        let other = self.key_column(theirs);
        match self.random.u32(..20 * self.caution) {
            0 => format!("{own} < {other}"),
            1 => format!("({own} = {other} or {} = {other})", self.column(ours)),
            2 => format!("({own} = {other} or {own} is null)"),
            3 if self.is_postgres => format!("{own} is not distinct from {other}"),
            3 => format!("{own} <=> {other}"),
            4 => format!("{own} + 1 = {other}"),
            5 => format!("coalesce({own}, 0) = {other}"),
            6 => format!("{own} = coalesce({other}, 1)"),
            7 => format!("{own} in ({other}, {})", self.column(theirs)),
            8 => format!(
                "{own} = {other} and {} = {}",
                self.column(ours),
                self.column(theirs)
            ),
            _ if self.one_in(2) => format!("{other} = {own}"),
            _ => format!("{own} = {other}"),
        }
    }

    fn condition(&mut self, depth: u32, aliases: &[String]) -> String {
        let column = self.column(aliases);
        let number = self.random.u32(..VALUES);
        if depth == 0 || self.one_in(3) {
            let test = self.pick(&["is null", "is not null", "> #", "<> #", "<= #", "= #"]);
            return format!("{column} {}", test.replace('#', &number.to_string()));
        }

        let outer = self.pick(aliases);
        let alias = self.new_name("x");
        let condition = match self.random.u32(..7) {
            0 | 1 => format!("exists ({})", self.select(depth - 1, Some(&outer))),
            2 => format!("not exists ({})", self.select(depth - 1, Some(&outer))),
            3 | 4 => {
                let operator = self.pick(&["in", "in", "= any"]);
                let operator = if self.dares(2) {
                    self.pick(&["not in", "> all"])
                } else {
                    operator
                };
                let query = self.select(depth - 1, None);
                let selected = if self.dares(2) { "a" } else { "k" };
                format!("{column} {operator} (select {selected} from ({query}) {alias})")
            }
            _ => format!("{} > {number}", self.scalar_subquery(depth, aliases)),
        };
        match self.random.u32(..8) {
            0 => format!("({condition} or {column} = {number})"),
            1 => format!("not ({condition})"),
            _ => condition,
        }
    }

    /// Returns a select list. The first value is likely to be a key.
    fn values(&mut self, depth: u32, aliases: &[String]) -> Vec<String> {
        let mut values = vec![match self.random.u32(..12) {
            0 => format!(
                "coalesce({}, {})",
                self.key_column(aliases),
                self.key_column(aliases)
            ),
            1 => format!("{} + 1", self.key_column(aliases)),
            2 | 3 => self.key_column(aliases),
            _ => format!("{}.k", aliases[0]),
        }];
        while values.len() < COLUMNS.len() {
            values.push(self.value(depth, aliases));
        }
        if self.favourite == Some(Barrier::Window) {
            let partition = format!("{}.{}", self.pick(aliases), self.pick(&["a", "b"]));
            values[3] = format!(
                "sum({}) over (partition by {partition})",
                self.column(aliases)
            );
        }
        values
    }

    fn value(&mut self, depth: u32, aliases: &[String]) -> String {
        let column = self.column(aliases);

        match self.random.u32(..16) {
            0 => format!("coalesce({column}, 2)"),
            1 => format!("{column} + {}", self.column(aliases)),
            2 => format!(
                "case when {} then {column} else 1 end",
                self.condition(depth, aliases)
            ),
            3 | 4 if depth > 0 => self.scalar_subquery(depth, aliases),
            5 => {
                let partition = if self.dares(4) {
                    String::new()
                } else if self.dares(2) {
                    format!("partition by {}", self.key_column(aliases))
                } else {
                    format!("partition by {}.k", aliases[0])
                };
                if self.one_in(2) {
                    format!("rank() over ({partition} order by {column})")
                } else {
                    format!("{} over ({partition})", self.aggregate(aliases))
                }
            }
            _ => column,
        }
    }

    fn scalar_subquery(&mut self, depth: u32, aliases: &[String]) -> String {
        let outer = self.pick(aliases);
        let is_correlated = !self.dares(6);
        let from = self.from(depth - 1, is_correlated.then_some(&outer));
        let rows = from.with_conditions();
        if self.one_in(3) {
            format!(
                "(select {} from {rows} order by 1 limit 1)",
                self.column(&from.aliases)
            )
        } else {
            format!("(select {} from {rows})", self.aggregate(&from.aliases))
        }
    }

    fn aggregate(&mut self, aliases: &[String]) -> String {
        let function = self.pick(&["min", "max", "count", "sum"]);
        format!("{function}({})", self.column(aliases))
    }

    fn column(&mut self, aliases: &[String]) -> String {
        format!("{}.{}", self.pick(aliases), self.pick(&COLUMNS))
    }

    fn key_column(&mut self, aliases: &[String]) -> String {
        let alias = self.pick(aliases);
        // The other columns of a subquery may be aggregates.
        let is_table = self.aliases_of_tables.contains(&alias);
        if (is_table && self.one_in(2)) || self.dares(3) {
            format!("{alias}.{}", self.pick(&["a", "a", "b"]))
        } else {
            format!("{alias}.k")
        }
    }
}

impl From {
    fn with_conditions(&self) -> String {
        if self.conditions.is_empty() {
            return self.sql.clone();
        }
        format!("{} where {}", self.sql, self.conditions.join(" and "))
    }
}

fn named(values: &[String]) -> String {
    let pairs = values.iter().zip(COLUMNS);
    let items: Vec<String> = pairs
        .map(|(value, name)| format!("{value} as {name}"))
        .collect();
    items.join(", ")
}
