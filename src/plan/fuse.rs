//! From blocks to steps. A block becomes a step only when something needs it stored.

use std::mem;

use super::{Factor, Op, Step, StepId, Summand, Term};
use crate::circuit::{BlockId, Graph, Kind};

/// What is known of a block so far.
enum Form {
    Unvisited,
    Stored(StepId),
    Ones,
    /// A product of leaves that further leaves may join.
    Leaves(Vec<Factor>),
    /// A product that a sum may form on the fly.
    Term(Term),
    /// A concatenation that a sum may read child by child.
    Parts,
}

struct Fuser<'a> {
    graph: &'a Graph,
    forms: Vec<Form>,
    parents: Vec<u32>,
    steps: Vec<Step>,
    marginal_weights: usize,
}

/// The steps that compute some blocks.
pub(super) struct Fused {
    /// In depth-first order.
    pub steps: Vec<Step>,
    /// The step of each of those blocks.
    pub outputs: Vec<StepId>,
    /// How many marginal weights the sums have.
    pub marginal_weights: usize,
}

pub(super) fn fuse(graph: &Graph, outputs: &[BlockId]) -> Fused {
    let mut parents = vec![0; graph.blocks.len()];
    graph.blocks.iter().flat_map(|block| &block.children).for_each(|&child| parents[child] += 1);
    let mut is_output = vec![false; graph.blocks.len()];
    outputs.iter().for_each(|&block| is_output[block] = true);
    let forms = graph.blocks.iter().map(|_| Form::Unvisited).collect();
    let mut fuser = Fuser { graph, forms, parents, steps: Vec::new(), marginal_weights: 0 };

    let mut pending: Vec<(BlockId, bool)> = outputs.iter().rev().map(|&block| (block, false)).collect();
    while let Some((block, has_children_ready)) = pending.pop() {
        if !matches!(fuser.forms[block], Form::Unvisited) {
            continue;
        }
        if has_children_ready {
            fuser.forms[block] = fuser.visit(block);
            if is_output[block] {
                fuser.store(block);
            }
        } else {
            pending.push((block, true));
            pending.extend(graph[block].children.iter().rev().map(|&child| (child, false)));
        }
    }
    let outputs = outputs.iter().map(|&block| fuser.store(block)).collect();
    Fused { steps: fuser.steps, outputs, marginal_weights: fuser.marginal_weights }
}

impl Fuser<'_> {
    fn visit(&mut self, id: BlockId) -> Form {
        let block = &self.graph[id];
        match block.kind {
            Kind::Leaf { .. } => Form::Leaves(Factor::new(self.graph, id).into_iter().collect()),
            Kind::Dummy => Form::Ones,
            Kind::Permute if block.width > 1 => {
                let factors: Vec<StepId> = block.children.iter().map(|&child| self.store(child)).collect();
                Form::Term(self.chain(&factors, Term::Outer))
            }
            Kind::Permute | Kind::Reduce => self.reduce(id),
            Kind::Concat => {
                // Storing nested ones now keeps `store` from recursing.
                for &child in &block.children {
                    if let Form::Parts = self.forms[child] {
                        self.store(child);
                    }
                }
                Form::Parts
            }
            Kind::Sum { .. } => Form::Stored(self.sum(id)),
        }
    }

    fn reduce(&mut self, id: BlockId) -> Form {
        let block = &self.graph[id];
        let (mut leaves, mut factors) = (Vec::new(), Vec::new());
        for &child in &block.children {
            match &mut self.forms[child] {
                Form::Ones => {}
                Form::Leaves(leaf) if leaf.len() == 1 => leaves.push(leaf[0].clone()),
                Form::Leaves(more) if self.parents[child] == 1 => {
                    // Moving the shorter list keeps a long chain of products linear.
                    if more.len() > leaves.len() {
                        mem::swap(more, &mut leaves);
                    }
                    leaves.append(more);
                }
                Form::Unvisited | Form::Stored(_) | Form::Leaves(_) | Form::Term(_) | Form::Parts => {
                    factors.push(self.store(child))
                }
            }
        }
        match (leaves.is_empty(), factors.is_empty()) {
            (true, true) => return Form::Ones,
            (false, true) => return Form::Leaves(leaves),
            (false, false) => factors.push(self.push(Op::Leaves(leaves), block.width)),
            (true, false) => {}
        }
        Form::Term(self.chain(&factors, Term::Pairwise))
    }

    /// A product of any number of steps, with all but its last multiplication stored.
    fn chain(&mut self, factors: &[StepId], pair: fn(StepId, StepId) -> Term) -> Term {
        factors[1..].iter().fold(Term::Plain(factors[0]), |so_far, &next| match so_far {
            Term::Plain(first) => pair(first, next),
            product @ (Term::Outer(..) | Term::Pairwise(..)) => {
                pair(self.push(Op::Product(product), self.width(product)), next)
            }
        })
    }

    fn sum(&mut self, id: BlockId) -> StepId {
        let graph = self.graph;
        let block = &graph[id];
        let mut summands = Vec::new();
        let mut next_weight = block.parameters().start;
        for child in &block.children {
            let is_concat = matches!(self.forms[*child], Form::Parts);
            for &part in if is_concat { &graph[*child].children[..] } else { std::slice::from_ref(child) } {
                let weights = next_weight..next_weight + graph[part].width * block.width;
                next_weight = weights.end;
                let term = self.term(part);
                summands.push(Summand { term, weights, marginal_weights: self.marginal_weights });
                if let Term::Outer(left, right) = term {
                    self.marginal_weights += (self.steps[left].width + self.steps[right].width) * block.width;
                }
            }
        }
        self.push(Op::Sum { block: id, summands }, block.width)
    }

    /// The cheapest way for a sum to read a block.
    fn term(&mut self, id: BlockId) -> Term {
        match &self.forms[id] {
            Form::Term(term) => *term,
            // Two probabilities cannot underflow, so they need no trip through log space.
            Form::Leaves(pair) if pair.len() == 2 && pair.iter().all(Factor::is_lookup) => {
                let (left, right) = (pair[0].block, pair[1].block);
                let term = Term::Pairwise(self.store(left), self.store(right));
                self.forms[id] = Form::Term(term);
                term
            }
            Form::Unvisited | Form::Stored(_) | Form::Ones | Form::Leaves(_) | Form::Parts => {
                Term::Plain(self.store(id))
            }
        }
    }

    /// The step that holds a block, made now if there is none yet.
    fn store(&mut self, id: BlockId) -> StepId {
        let block = &self.graph[id];
        let op = match &mut self.forms[id] {
            Form::Stored(step) => return *step,
            Form::Ones => Op::Ones,
            Form::Leaves(factors) => Op::Leaves(mem::take(factors)),
            Form::Term(term) => Op::Product(*term),
            Form::Parts => Op::Concat(block.children.iter().map(|&part| self.store(part)).collect()),
            Form::Unvisited => unreachable!("children are visited before their parents"),
        };
        let step = self.push(op, block.width);
        self.forms[id] = Form::Stored(step);
        step
    }

    fn width(&self, term: Term) -> usize {
        match term {
            Term::Plain(step) | Term::Pairwise(step, _) => self.steps[step].width,
            Term::Outer(left, right) => self.steps[left].width * self.steps[right].width,
        }
    }

    fn push(&mut self, op: Op, width: usize) -> StepId {
        self.steps.push(Step { op, width });
        self.steps.len() - 1
    }
}
