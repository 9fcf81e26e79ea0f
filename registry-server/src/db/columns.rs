//! Text columns that hold checked values, so that a row is parsed once, as it is read.

use std::fmt::Display;
use std::str::FromStr;

use sea_orm::sea_query::{ArrayType, ColumnType, Nullable, ValueType, ValueTypeErr};
use sea_orm::{ColIdx, DbErr, QueryResult, TryFromU64, TryGetError, TryGetable, Value};
use serde::Serialize;
use serde::de::DeserializeOwned;

macro_rules! text_column {
    ($(#[$doc:meta])* $column:ident where T: ($($bounds:tt)+), $write:expr, $read:expr) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq)]
        pub struct $column<T>(pub T);

        impl<T> std::ops::Deref for $column<T> {
            type Target = T;

            fn deref(&self) -> &T {
                &self.0
            }
        }

        impl<T: $($bounds)+> From<$column<T>> for Value {
            fn from(column: $column<T>) -> Self {
                Self::from($write(&column.0))
            }
        }

        impl<T: $($bounds)+> TryGetable for $column<T> {
            fn try_get_by<I: ColIdx>(row: &QueryResult, index: I) -> Result<Self, TryGetError> {
                let unreadable = || DbErr::Type(format!("column {index:?} is not a {}", std::any::type_name::<T>()));
                Ok(Self($read(&String::try_get_by(row, index)?).map_err(|_| unreadable())?))
            }
        }

        impl<T: $($bounds)+> ValueType for $column<T> {
            fn try_from(value: Value) -> Result<Self, ValueTypeErr> {
                $read(&<String as ValueType>::try_from(value)?).map(Self).map_err(|_| ValueTypeErr)
            }

            fn type_name() -> String {
                stringify!($column).to_owned()
            }

            fn array_type() -> ArrayType {
                ArrayType::String
            }

            fn column_type() -> ColumnType {
                ColumnType::Text
            }
        }

        impl<T> Nullable for $column<T> {
            fn null() -> Value {
                String::null()
            }
        }

        impl<T> TryFromU64 for $column<T> {
            fn try_from_u64(_: u64) -> Result<Self, DbErr> {
                Err(DbErr::ConvertFromU64(stringify!($column)))
            }
        }
    };
}

text_column!(
    /// A value in its own text form.
    Text where T: (Display + FromStr), T::to_string, T::from_str
);
text_column!(
    /// A value as JSON.
    Json where T: (Serialize + DeserializeOwned),
    |value| serde_json::to_string(value).expect("stored values have only string keys"),
    serde_json::from_str::<T>
);
