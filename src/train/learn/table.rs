//! A model of a table with names.

use std::sync::Arc;

use super::learn;
use crate::backend::DeviceOptions;
use crate::base::error::{Result, error};
use crate::base::team::Team;
use crate::data::{Batch, Data};
use crate::model::Model;
use crate::optim::Method;
use crate::structure::StructureOptions;
use crate::table::{Column, ColumnKind, Schema, Table};
use crate::train::start::other_labels::UnseenOthers;
use crate::train::{EmOptions, FitOptions, ProgressFn};

/// [`learn`], with the variables taken from the table's schema. The model's own schema pools rare labels and leaves out
/// ids and free text, so [conform](Table::conform) a table to it before a query. `class_column`, `target_column` and
/// `validation` are in this table's columns and codes.
pub fn learn_table(
    table: &Table,
    hints: &StructureOptions,
    options: FitOptions,
    device: &DeviceOptions,
) -> Result<Model> {
    let FitOptions { em, num_iter, batch, step_size, max_seconds, row_weights, validation, progress, team } =
        options;
    let own = table.schema();
    Schema::check_size(own.columns().len())?;
    Batch::whole(table.into()).check_weights(row_weights)?;
    let class = place_in(own, "class_column", hints.class_column)?;
    let target =
        place_in(own, "target_column", em.target_column.filter(|_| em.method == Method::Discriminative))?;
    let predicted: Vec<usize> = class.into_iter().chain(target).collect();
    let pixels = hints.image.map(|_| with_numbers_for_pixels(table, class)).transpose()?;
    let schema = Arc::new(pixels.as_ref().unwrap_or(table).model_schema(&predicted, row_weights)?);

    let rows = table.conform(&schema)?;
    let validation = validation.map(|cells| Table::new(own, cells)?.conform(&schema));
    let validation = validation.transpose().map_err(|error| error.within("validation"))?;
    let in_model = |place: Option<usize>| Some(schema.position(own.columns()[place?].name())? as u32);
    let hints = StructureOptions { class_column: in_model(class), ..*hints };
    let options = FitOptions {
        em: EmOptions { target_column: in_model(target), ..em },
        validation: validation.as_ref().map(Data::from),
        progress: progress.map(|report| report as &mut ProgressFn),
        num_iter,
        batch,
        step_size,
        max_seconds,
        row_weights,
        team,
    };
    let model =
        learn(&schema.variables(), &rows, &hints, options, device).map_err(|error| schema.name_in(error))?;

    let model = model.with_schema(Some(&schema))?;
    let (mut unseen, batch) = (UnseenOthers::all(&model), Batch::whole((&rows).into()));
    unseen.note(&row_weights.map_or(batch.clone(), |weights| batch.with_weights(weights)));
    unseen.agree(&mut Team::default())?;
    unseen.make_rare(model)
}

/// An image's pixels are one kind of variable, so one that is always dark must not be boolean among numbers.
fn with_numbers_for_pixels(table: &Table, class: Option<usize>) -> Result<Table> {
    let columns = table.schema().columns().iter().enumerate();
    let has_shades =
        columns.clone().any(|(place, column)| Some(place) != class && column.kind() == ColumnKind::Number);
    let is_shade = |place, column: &Column| has_shades && Some(place) != class && column.is_zero_or_one();
    let kinds =
        columns.map(|(place, column)| (column.name(), is_shade(place, column).then_some(ColumnKind::Number)));
    table.select(&kinds.collect::<Vec<_>>())
}

fn place_in(schema: &Schema, option: &str, column: Option<u32>) -> Result<Option<usize>> {
    let count = schema.columns().len();
    match column.map(|column| column as usize) {
        Some(column) if column >= count => {
            Err(error!(Argument, "{option}: column {column} does not exist among {count}"))
        }
        place => Ok(place),
    }
}
