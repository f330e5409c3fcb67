//! Whether a file's nodes form a valid circuit. Checking them before they become layers lets errors name
//! them by their ids.

use std::collections::HashMap;

use super::{Categorical, ChowLiuTree, Class, Gaussian, Node, ROOT_ID};
use crate::base::error::{Error, Result, ensure, error};
use crate::base::limits::{MAX_IMPORTED_PROBABILITIES, MAX_VARIABLES, MAX_WIDTH};
use crate::circuit::scope::{difference, name};
use crate::leaf::{Parametric, Variable};
use crate::model::values::check_weights;

/// How far from 1 weights may sum: enough for a few that were rounded to two digits.
const ROUNDING_TOLERANCE: f64 = 0.02;

/// The variables of valid nodes.
pub(super) fn variables(nodes: &[Node]) -> Result<Vec<Variable>> {
    let mut scopes = Scopes::default();
    for node in nodes {
        check_parameters(node)
            .and_then(|()| scopes.add(node, nodes))
            .map_err(|error| at_node(node, error))?;
    }
    let root = &nodes[nodes.len() - 1];
    ensure!(root.id == ROOT_ID, Format, "node {} is not under the root, node {ROOT_ID}", root.id);
    let count = root.scope.len();
    if let Some(absent) =
        (0..).zip(sorted(&root.scope)).find_map(|(due, found)| (due != found).then_some(due))
    {
        let cause =
            error!(Format, "the root's scope must be 0 to {}, but lacks variable {absent}", count - 1);
        return Err(at_node(root, cause));
    }
    ensure!(count <= MAX_VARIABLES, Format, "node {}: more than {MAX_VARIABLES} variables", root.id);
    families(nodes, count)
}

fn at_node(node: &Node, error: Error) -> Error {
    error.within(format_args!("node {}", node.id))
}

fn sorted(scope: &[u32]) -> Vec<u32> {
    let mut sorted = scope.to_vec();
    sorted.sort_unstable();
    sorted
}

/// A number for each distinct scope, so that a sum's edge costs one comparison.
#[derive(Default)]
struct Scopes {
    numbers: HashMap<Vec<u32>, usize>,
    of_nodes: Vec<usize>,
}

impl Scopes {
    fn add(&mut self, node: &Node, nodes: &[Node]) -> Result<()> {
        let scope = sorted(&node.scope);
        ensure!(!scope.is_empty(), Format, "its scope is empty");
        if let Some(variable) = repeated(&scope) {
            return Err(error!(Format, "its scope lists variable {variable} twice"));
        }
        if let Class::Product = node.class {
            check_factors(&scope, node.children.iter().map(|&child| &nodes[child]))?;
        }
        let unused = self.numbers.len();
        let number = *self.numbers.entry(scope).or_insert(unused);
        if let Class::Sum { .. } = node.class
            && let Some(&odd) = node.children.iter().find(|&&child| self.of_nodes[child] != number)
        {
            let (own, child, theirs) = (sorted(&node.scope), nodes[odd].id, sorted(&nodes[odd].scope));
            let (own, theirs) = (name(&own), name(&theirs));
            return Err(error!(
                Format,
                "the sum's scope is {own}, but that of its child, node {child}, is {theirs}"
            ));
        }
        self.of_nodes.push(number);
        Ok(())
    }
}

fn check_factors<'a>(scope: &[u32], factors: impl Iterator<Item = &'a Node>) -> Result<()> {
    // One variable too many is enough to show the fault.
    let mut joined: Vec<u32> =
        factors.flat_map(|factor| &factor.scope).take(scope.len() + 1).copied().collect();
    joined.sort_unstable();
    if let Some(variable) = repeated(&joined) {
        return Err(error!(Format, "the scopes of two of the product's children share variable {variable}"));
    }
    let (extra, absent) = (difference(&joined, scope), difference(scope, &joined));
    ensure!(extra.is_empty(), Format, "the product's scope lacks {}, which a child has", name(&extra));
    ensure!(absent.is_empty(), Format, "the product's scope has {}, which no child has", name(&absent));
    Ok(())
}

fn repeated<T: Copy + PartialEq>(sorted: &[T]) -> Option<T> {
    sorted.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| pair[0])
}

fn check_parameters(node: &Node) -> Result<()> {
    let (children, variables) = (node.children.len(), node.scope.len());
    match node.class {
        Class::Sum { .. } | Class::Product => {
            ensure!(children > 0, Format, "its children are missing");
        }
        Class::Bernoulli { .. }
        | Class::Categorical { .. }
        | Class::Gaussian { .. }
        | Class::ChowLiuTree { .. } => {
            ensure!(children == 0, Format, "a leaf cannot have children");
            let is_tree = matches!(node.class, Class::ChowLiuTree { .. });
            ensure!(is_tree || variables == 1, Format, "the leaf's scope has {variables} variables, not one");
        }
    }
    match &node.class {
        Class::Sum { weights } => {
            ensure!(
                weights.len() == children,
                Format,
                "it has {} weights for {children} children",
                weights.len()
            );
            check_distribution("weights", weights)
        }
        Class::Product => Ok(()),
        Class::Bernoulli { params } => {
            ensure!((0.0..=1.0).contains(&params.p), Format, "p is {:?}, not from 0 to 1", params.p);
            Ok(())
        }
        Class::Categorical { params } => check_categorical(params),
        &Class::Gaussian { params: Gaussian { mean, stddev } } => Parametric::Gaussian.check([mean, stddev]),
        Class::ChowLiuTree { params } => check_tree(params, variables),
    }
}

fn check_distribution(what: &str, probabilities: &[f64]) -> Result<()> {
    check_weights(probabilities)?;
    let total: f64 = probabilities.iter().sum();
    ensure!((total - 1.0).abs() <= ROUNDING_TOLERANCE, Format, "its {what} sum to {total:?}, not to 1");
    Ok(())
}

fn check_categorical(Categorical { categories, probabilities }: &Categorical) -> Result<()> {
    let (count, given) = (categories.len(), probabilities.len());
    ensure!(count == given, Format, "it has {given} probabilities for {count} categories");
    if let Some(category) = categories.iter().find(|category| !(0..MAX_WIDTH as i64).contains(category)) {
        return Err(error!(Format, "the category {category} is not from 0 to {}", MAX_WIDTH - 1));
    }
    let mut categories = categories.clone();
    categories.sort_unstable();
    if let Some(category) = repeated(&categories) {
        return Err(error!(Format, "the category {category} is listed twice"));
    }
    check_distribution("probabilities", probabilities)
}

fn check_tree(tree: &ChowLiuTree, variables: usize) -> Result<()> {
    let (parents, conditionals) = (tree.parents.len(), tree.log_probabilities.len());
    ensure!(
        parents == variables && conditionals == variables,
        Format,
        "its scope has {variables} variables, but its tree has {parents} and its params {conditionals}"
    );
    ensure!(
        tree.downward_order().len() == variables,
        Format,
        "its tree must have one root, marked -1, from which every other position descends"
    );
    let mut rows = tree.log_probabilities.iter().flatten();
    rows.try_for_each(|logs| check_distribution("conditional probabilities", &logs.map(f64::exp)))
}

/// The least variable that holds a leaf's values.
fn family(node: &Node) -> Option<Variable> {
    match &node.class {
        Class::Sum { .. } | Class::Product => None,
        Class::Bernoulli { .. } | Class::ChowLiuTree { .. } => Some(Variable::Categorical(2)),
        Class::Categorical { params } => {
            params.categories.iter().max().map(|&greatest| Variable::Categorical(greatest as u32 + 1))
        }
        Class::Gaussian { .. } => Some(Variable::Gaussian),
    }
}

/// Per column, the variable that holds the values of all its leaves.
fn families(nodes: &[Node], count: usize) -> Result<Vec<Variable>> {
    let leaves = || nodes.iter().filter_map(|node| Some((node, family(node)?)));
    let mut widest: Vec<Option<(&Node, Variable)>> = vec![None; count];
    for (node, variable) in leaves() {
        for &column in &node.scope {
            let (other, so_far) = *widest[column as usize].get_or_insert((node, variable));
            ensure!(
                (variable == Variable::Gaussian) == (so_far == Variable::Gaussian),
                Format,
                "node {} and node {}: variable {column} cannot have both Gaussian and discrete leaves",
                other.id,
                node.id
            );
            if variable.num_values() > so_far.num_values() {
                widest[column as usize] = Some((node, variable));
            }
        }
    }
    let widest: Vec<(&Node, Variable)> = widest.into_iter().flatten().collect();

    let values = |&column: &u32| widest[column as usize].1.num_values().unwrap_or(0) as usize;
    let columns = || leaves().flat_map(|(node, _)| &node.scope);
    let probabilities: usize = columns().map(values).sum();
    if probabilities > MAX_IMPORTED_PROBABILITIES
        && let Some(column) = columns().max_by_key(|column| values(column))
    {
        let cause = error!(
            Format,
            "its categories give variable {column} {} values, and so the leaves would be too large: more than \
             {MAX_IMPORTED_PROBABILITIES} probabilities; number the categories from 0",
            values(column)
        );
        return Err(at_node(widest[*column as usize].0, cause));
    }
    Ok(widest.into_iter().map(|(_, variable)| variable).collect())
}
