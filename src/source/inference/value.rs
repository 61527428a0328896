//! An expression of a query, with each name resolved to the column that it reads.

/// The position of an item among those of a `Model`.
pub type ItemId = usize;

/// One column of a table, a subquery or any other item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ColumnRef {
    pub item: ItemId,
    pub position: usize,
}

/// An expression whose value is understood to follow from the columns that it names.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Column(ColumnRef),
    Null,
    /// The SQL of any other value that reads no column.
    Constant(String),
    Call(Call),
    /// The first of these that is not null.
    Coalesce(Vec<Value>),
    /// Any one of an array's elements.
    Elements(Box<Value>),
    /// The least or the greatest of a group's values. It is the value of some row in the group.
    Extreme(Box<Value>),
}

/// Functions, operators and casts over some arguments.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    /// The SQL before each argument, and then the SQL after the last one.
    pub texts: Vec<String>,
    pub arguments: Vec<Value>,
    /// Whether the result is known to be null if any argument is.
    pub is_strict: bool,
    /// The name of the type in lower case, if this is just a cast of one column.
    pub cast_to: Option<String>,
}

impl Value {
    pub fn column(item: ItemId, position: usize) -> Self {
        Self::Column(ColumnRef { item, position })
    }

    /// Makes the value of a call. Returns `None` if an argument is not one value of one row.
    pub fn of_call(call: Call) -> Option<Self> {
        if !call.arguments.iter().all(Self::is_scalar) {
            return None;
        }
        if call.is_strict && call.arguments.contains(&Self::Null) {
            return Some(Self::Null);
        }

        let value = Self::Call(call);
        if value.is_constant() {
            let sql = value.sql(&|_| unreachable!("a constant has no column"));
            return Some(Self::Constant(sql));
        }
        Some(value)
    }

    pub fn as_column(&self) -> Option<ColumnRef> {
        match self {
            Self::Column(column) => Some(*column),
            _ => None,
        }
    }

    /// Returns every column that the value reads.
    pub fn columns(&self) -> Vec<ColumnRef> {
        match self {
            Self::Column(column) => vec![*column],
            _ => self.parts().iter().flat_map(Self::columns).collect(),
        }
    }

    pub fn is_constant(&self) -> bool {
        self.columns().is_empty()
    }

    /// Returns the item whose columns the value reads, if it reads some and they all have one item.
    pub fn only_item(&self) -> Option<ItemId> {
        let columns = self.columns();
        let item = columns.first()?.item;
        if columns.iter().all(|column| column.item == item) {
            Some(item)
        } else {
            None
        }
    }

    /// Returns true if the value is null whenever one of its columns is.
    pub fn is_strict(&self) -> bool {
        let is_itself_strict = match self {
            Self::Call(call) => call.is_strict,
            Self::Coalesce(_) | Self::Extreme(_) => false,
            _ => true,
        };
        is_itself_strict && self.parts().iter().all(Self::is_strict)
    }

    /// Returns true if the value rests on other rows of a group too.
    pub fn has_extreme(&self) -> bool {
        matches!(self, Self::Extreme(_)) || self.parts().iter().any(Self::has_extreme)
    }

    pub fn has_elements(&self) -> bool {
        matches!(self, Self::Elements(_)) || self.parts().iter().any(Self::has_elements)
    }

    /// Returns the value with another in the place of each column. Returns `None` if `replacement`
    /// does, or if the result would not be understood.
    pub fn replace(&self, replacement: &dyn Fn(ColumnRef) -> Option<Self>) -> Option<Self> {
        let mut parts = Vec::new();
        for part in self.parts() {
            parts.push(part.replace(replacement)?);
        }
        if parts.iter().any(Self::has_elements) {
            return None;
        }

        match self {
            Self::Column(column) => replacement(*column),
            Self::Null | Self::Constant(_) => Some(self.clone()),
            Self::Call(call) => Self::of_call(Call {
                arguments: parts,
                ..call.clone()
            }),
            Self::Coalesce(_) => Some(Self::Coalesce(parts)),
            Self::Elements(_) => Some(Self::Elements(Box::new(parts.remove(0)))),
            Self::Extreme(_) => Some(Self::Extreme(Box::new(parts.remove(0)))),
        }
    }

    /// Returns the value's SQL, given the SQL of each column. The elements of an array are written
    /// as the array, since an array in a join means "any of".
    pub fn sql(&self, column_sql: &dyn Fn(ColumnRef) -> String) -> String {
        match self {
            Self::Column(column) => column_sql(*column),
            Self::Null => "null".into(),
            Self::Constant(sql) => sql.clone(),
            Self::Call(call) => {
                let mut sql = format!("({}", call.texts[0]);
                for (argument, text) in call.arguments.iter().zip(&call.texts[1..]) {
                    sql += &argument.sql(column_sql);
                    sql += text;
                }
                sql + ")"
            }
            Self::Coalesce(values) => {
                let arguments: Vec<String> =
                    values.iter().map(|value| value.sql(column_sql)).collect();
                format!("coalesce({})", arguments.join(", "))
            }
            Self::Elements(value) | Self::Extreme(value) => value.sql(column_sql),
        }
    }

    /// Returns the number of parts in the value, at any depth.
    pub fn size(&self) -> usize {
        1 + self.parts().iter().map(Self::size).sum::<usize>()
    }

    fn is_scalar(&self) -> bool {
        !self.has_elements() && !self.has_extreme()
    }

    fn parts(&self) -> &[Self] {
        match self {
            Self::Column(_) | Self::Null | Self::Constant(_) => &[],
            Self::Call(call) => &call.arguments,
            Self::Coalesce(values) => values,
            Self::Elements(value) | Self::Extreme(value) => std::slice::from_ref(value),
        }
    }
}
