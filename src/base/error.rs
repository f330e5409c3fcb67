//! The one error type: a kind to branch on and a message that names the cause.

/// What went wrong, broadly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument or option is out of range.
    Argument,
    /// The layers do not form a valid circuit, or one within the [limits](crate::limits).
    Structure,
    /// The data does not fit the model's variables.
    Data,
    /// The bytes are not an intact model file.
    Format,
    /// The operating system refused a file operation.
    Io,
    /// A buffer could not be allocated, or exceeds the memory limit.
    Memory,
    /// The requested device cannot be used.
    Device,
    /// A [`Team`](crate::Team)'s `allreduce` failed.
    Callback,
}

impl ErrorKind {
    pub(crate) const ALL: [Self; 8] = [
        Self::Argument,
        Self::Structure,
        Self::Data,
        Self::Format,
        Self::Io,
        Self::Memory,
        Self::Device,
        Self::Callback,
    ];
}

/// A failed call.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    row: Option<usize>,
    column: Option<usize>,
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// The result of every call that can fail.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), row: None, column: None }
    }

    /// Names the row of the data, or the cell, that is at fault.
    pub(crate) fn at(self, row: usize, column: Option<usize>) -> Self {
        let place = match column {
            Some(column) => format!("row {row}, column {column}"),
            None => format!("row {row}"),
        };
        self.within(place).located(row, column)
    }

    /// Sets the row and column at fault, for a message that names them in its own way.
    pub(crate) fn located(self, row: usize, column: Option<usize>) -> Self {
        Self { row: Some(row), column, ..self }
    }

    /// For a row that was counted within a part of the data, which has so many rows above it.
    pub(crate) fn below_rows(self, rows: usize) -> Self {
        Self { row: self.row.map(|row| rows + row), ..self }
    }

    /// Puts the column's name after the number that [`Self::at`] gave it.
    pub(crate) fn with_column_name(self, name: &str) -> Self {
        let Some(number) = self.column.map(|column| format!("column {column}")) else { return self };
        Self { message: self.message.replacen(&number, &format!("{number} ({name})"), 1), ..self }
    }

    /// Puts the name of what was being worked on before the message.
    pub(crate) fn within(self, context: impl std::fmt::Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }

    /// What went wrong, broadly.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The row of the data at fault, if there is one.
    pub fn row(&self) -> Option<usize> {
        self.row
    }

    /// The column of the cell at fault, if there is one.
    pub fn column(&self) -> Option<usize> {
        self.column
    }
}

/// An [`Error`] of the named kind with a formatted message.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::base::error::Error::new($crate::base::error::ErrorKind::$kind, format!($($message)+))
    };
}

/// Returns an [`Error`] of the named kind unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::base::error::Error::new($crate::base::error::ErrorKind::$kind, format!($($message)+)));
        }
    };
}

pub(crate) use {ensure, error};
