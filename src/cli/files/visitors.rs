//! What the serde visitors in this folder share.

/// Writes a visitor's methods for the kinds of value that it has no use for. Each method returns
/// the default of the visitor's result.
macro_rules! ignore_values {
    ($($method:ident($($value:ty)?)),*) => {
        $(
            fn $method<E>(self $(, _: $value)?) -> Result<Self::Value, E> {
                Ok(Default::default())
            }
        )*
    };
}

pub(super) use ignore_values;
