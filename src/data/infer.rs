//! Variables guessed from a table.

use super::Data;
use crate::base::error::{Result, ensure};
use crate::base::limits::MAX_VARIABLES;
use crate::base::memory;
use crate::leaf::Variable;

/// Whole numbers from 0 are categories if they are all below this, or if they are below the second bound and
/// the column has so many cells per category.
const FEW_VALUES: f64 = 32.0;
const MANY_VALUES: f64 = 256.0;
const CELLS_PER_VALUE: f64 = 50.0;

/// A variable for each column: categorical where it holds only small whole numbers from 0, else a histogram.
pub fn infer_variables<'a>(data: impl Into<Data<'a>>) -> Result<Vec<Variable>> {
    let data = data.into();
    let columns = data.columns();
    ensure!(data.rows() > 0 && columns > 0, Data, "the data has no cells to infer variables from");
    ensure!(columns <= MAX_VARIABLES, Structure, "{columns} variables exceed the limit of {MAX_VARIABLES}");
    memory::ensure_room(columns * size_of::<[f64; 5]>(), "the variables")?;
    data.check_cells(&vec![Variable::Histogram; columns], None)?;

    // Per column, the categories that it needs, and its observed cells.
    let (mut needs, mut cells) = (vec![(2.0, 0.0); columns], vec![0.0; columns]);
    for row in 0..data.rows() {
        data.read_row(row, &mut cells);
        for ((values, observed), &cell) in needs.iter_mut().zip(&cells).filter(|(_, cell)| !cell.is_nan()) {
            let is_category = f64::from(cell as u8) == cell;
            (*values, *observed) =
                (if is_category { f64::max(*values, cell + 1.0) } else { f64::INFINITY }, *observed + 1.0);
        }
    }
    let variable = |(values, observed): (f64, f64)| {
        let is_few = values <= FEW_VALUES.max(MANY_VALUES.min(observed / CELLS_PER_VALUE));
        if is_few && observed > 0.0 { Variable::Categorical(values as u32) } else { Variable::Histogram }
    };
    Ok(needs.into_iter().map(variable).collect())
}

/// The categorical variable that holds these columns' cells, if they are whole numbers from 0 and below `bound`.
pub(crate) fn categories_in(data: Data, columns: &[u32], bound: u32) -> Option<Variable> {
    let cells =
        (0..data.rows()).flat_map(|row| columns.iter().map(move |&column| data.cell(row, column as usize)));
    let domain = Variable::Categorical(bound).domain();
    let greatest = cells
        .filter(|cell| !cell.is_nan())
        .try_fold(-1.0, |most, cell| domain.admits(cell).then(|| cell.max(most)))?;
    (greatest >= 0.0).then_some(Variable::Categorical((greatest as u32 + 1).max(2)))
}
