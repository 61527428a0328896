//! Which way a key is read from one of its values.

/// The side of a value of the key from which the nearest rows are read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    After,
    UpTo,
}

impl Direction {
    /// Returns the SQL operator that holds between those rows' keys and the value.
    pub fn operator(self) -> &'static str {
        match self {
            Self::After => ">",
            Self::UpTo => "<=",
        }
    }

    /// Returns the SQL order in which the nearest row comes first.
    pub fn order(self) -> &'static str {
        match self {
            Self::After => "asc",
            Self::UpTo => "desc",
        }
    }
}
