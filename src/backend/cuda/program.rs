//! From a plan to the jobs of its two passes.
//!
//! The downward pass needs no kernels of its own: the gradient of a sum is a sum with transposed weights,
//! and that of any other step is a part. A step with several readers gets a place for each one's contribution to
//! its gradient, and a job that adds them up.

use super::groups::{self, Group, Staged};
use super::kernel::Kernel;
use super::records::{Factor, Family, HELD_NODES, Job, NARROW, NOWHERE, Part, Summand, Target, Term, Walk};
use crate::base::error::{Result, ensure};
use crate::leaf::{Leaf, Parametric};
use crate::plan::{self, HEADER_SLOTS, Op, Plan, StepId};

/// With more inputs than this to a summand, even a narrow sum gains from a matrix tile.
const MOST_NARROW_INPUTS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Work {
    Leaves,
    Parts,
    NarrowSum,
    Sum,
}

/// What the jobs of one launch have in common.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct JobKind {
    pub work: Work,
    /// A power of two that no job's width exceeds.
    pub width: u32,
}

#[derive(Default)]
pub(super) struct Program {
    pub jobs: Vec<Job>,
    pub summands: Vec<Summand>,
    pub parts: Vec<Part>,
    pub factors: Vec<Factor>,
    pub upward: Vec<Group<JobKind>>,
    pub downward: Vec<Group<JobKind>>,
    /// The slots that both passes need. Values come first, then gradients, then readers' contributions.
    pub slots: usize,
}

/// The places of a plan's steps.
#[derive(Clone, Copy)]
pub(super) struct Places<'a>(pub &'a Plan);

impl Places<'_> {
    pub fn value(self, step: StepId) -> u32 {
        self.0.kept.places[step].start as u32
    }

    pub fn gradient(self, step: StepId) -> u32 {
        self.value(step) + self.0.kept.slots as u32
    }

    pub fn width(self, step: StepId) -> u32 {
        self.0.steps[step].width as u32
    }

    pub fn term(self, term: plan::Term) -> Term {
        match term {
            plan::Term::Plain(step) => plain(self.value(step), self.width(step)),
            plan::Term::Pairwise(left, right) => {
                Term { left: self.value(left), is_pairwise: 1, ..plain(self.value(right), self.width(right)) }
            }
            plan::Term::Outer(left, right) => self.outer(left, self.value(right), self.width(right)),
        }
    }

    fn outer(self, left: StepId, right: u32, width: u32) -> Term {
        Term { left: self.value(left), a_count: self.width(left), ..plain(right, width) }
    }
}

fn plain(place: u32, width: u32) -> Term {
    Term { left: NOWHERE, right: place, is_pairwise: 0, a_count: 1, b_count: width }
}

pub(super) fn factor(own: &plan::Factor) -> Factor {
    let family = match own.leaf {
        Leaf::Indicator { .. } => Family::Indicator,
        Leaf::Categorical { .. } => Family::Categorical,
        Leaf::Parametric(Parametric::Binomial(_)) => Family::Binomial,
        Leaf::Parametric(Parametric::Poisson) => Family::Poisson,
        Leaf::Parametric(Parametric::Gaussian) => Family::Gaussian,
    };
    let first = if let Leaf::Indicator { first } = own.leaf { first } else { own.parameters.start as u32 };
    Factor {
        column: own.column as u32,
        family,
        first,
        block: own.block as u32,
        first_leaf: own.first_leaf as u32,
    }
}

const fn walk(first: u32, a_stride: u32, b_stride: u32) -> Walk {
    Walk { first, a_stride, b_stride }
}
const BY_A: Walk = walk(0, 1, 0);
const BY_B: Walk = walk(0, 0, 1);

/// A part that takes a plain or pairwise term node by node.
fn nodewise(term: Term) -> Part {
    Part { term, from_left: BY_B, from_right: BY_B, to: BY_B }
}

const NO_TARGET: Target = Target { place: NOWHERE, times: NOWHERE };

/// A job for one block, before its items are known.
fn job(place: u32, width: u32) -> Job {
    Job {
        first: 0,
        count: 0,
        width,
        fan_in: 1,
        passes_down: 0,
        target: Target { place, times: NOWHERE },
        other_target: NO_TARGET,
    }
}

struct Compiler<'a> {
    places: Places<'a>,
    stages: Vec<usize>,
    program: Program,
    /// The jobs of the pass being compiled.
    staged: Vec<Staged<JobKind, Job>>,
    stage: usize,
    /// Per step, how many readers it has, and where they have put their contributions to its gradient.
    readers: Vec<usize>,
    contributions: Vec<Vec<u32>>,
}

impl Program {
    pub fn new(plan: &Plan) -> Result<Self> {
        plan.ensure_room_for_derived()?;
        let mut readers = vec![0; plan.steps.len()];
        plan.steps.iter().flat_map(plan::Step::inputs).for_each(|input| readers[input] += 1);
        let shared = plan.kept.places.iter().zip(&readers).filter(|(_, readers)| **readers > 1);
        let slots = 2 * plan.kept.slots + shared.map(|(place, readers)| place.len() * readers).sum::<usize>();
        // Training adds at most a slot for each link.
        ensure!(
            slots + plan.links.len() < NOWHERE as usize,
            Memory,
            "the model is too large for a GPU's memory"
        );

        let program = Self { slots: 2 * plan.kept.slots, ..Self::default() };
        let (places, contributions) = (Places(plan), vec![Vec::new(); plan.steps.len()]);
        let mut compiler = Compiler {
            places,
            stages: stages(plan),
            program,
            staged: Vec::new(),
            stage: 0,
            readers,
            contributions,
        };
        (0..plan.steps.len()).for_each(|step| compiler.upward(step));
        compiler.program.upward = compiler.finish_pass();
        (0..plan.steps.len()).rev().for_each(|step| compiler.downward(step));
        compiler.program.downward = compiler.finish_pass();
        Ok(compiler.program)
    }
}

impl Compiler<'_> {
    fn upward(&mut self, id: StepId) {
        let places = self.places;
        let job = job(places.value(id), places.width(id));
        self.stage = self.stages[id];
        match &places.0.steps[id].op {
            Op::Ones => self.leaves(job, &[]),
            Op::Lookup(_) => unreachable!("only the CPU tabulates a plan"),
            Op::Leaves(factors) => self.leaves(job, factors),
            Op::Product(term @ plan::Term::Outer(_, right)) => {
                let to = walk(0, places.width(*right), 1);
                self.parts(job, [Part { term: places.term(*term), from_left: BY_A, from_right: BY_B, to }]);
            }
            Op::Product(term) => self.parts(job, [nodewise(places.term(*term))]),
            Op::Concat(steps) => {
                let part = |(step, first)| Part {
                    to: walk(first, 0, 1),
                    ..nodewise(places.term(plan::Term::Plain(step)))
                };
                self.parts(job, offsets(places, steps).map(part));
            }
            Op::Sum { summands, .. } => {
                let summand = |summand: &plan::Summand| {
                    let (term, weights) = (places.term(summand.term), summand.weights.start as u32);
                    Summand {
                        term,
                        weights,
                        a_stride: term.b_count * job.width,
                        b_stride: job.width,
                        n_stride: 1,
                    }
                };
                self.sum(job, summands.iter().map(summand));
            }
        }
    }

    /// Completes a step's gradient, and passes it on. Its readers have been through this already.
    fn downward(&mut self, id: StepId) {
        let (places, plan) = (self.places, self.places.0);
        let (gradient, width) = (places.gradient(id), places.width(id));
        self.stage = 2 * (plan.steps.len() - self.stages[id]);
        if id == plan.root() {
            self.leaves(job(gradient, width), &[]);
        } else if self.readers[id] != 1 {
            let contributions = std::mem::take(&mut self.contributions[id]);
            self.parts(
                job(gradient, width),
                contributions.into_iter().map(|contribution| nodewise(plain(contribution, width))),
            );
        }

        self.stage += 1;
        match &plan.steps[id].op {
            Op::Ones | Op::Leaves(_) | Op::Lookup(_) => {}
            Op::Product(term) => self.below_product(*term, gradient),
            Op::Concat(steps) => {
                for (step, first) in offsets(places, steps) {
                    let job = self.contribution(step);
                    self.parts(
                        job,
                        [Part { from_right: walk(first, 0, 1), ..nodewise(plain(gradient, job.width)) }],
                    );
                }
            }
            Op::Sum { summands, .. } => {
                summands.iter().for_each(|summand| self.below_sum(summand, gradient, width))
            }
        }
    }

    fn below_product(&mut self, term: plan::Term, gradient: u32) {
        let places = self.places;
        let (left, right) = term.operands();
        let Some(right) = right else {
            let job = self.contribution(left);
            return self.parts(job, [nodewise(plain(gradient, job.width))]);
        };
        let stride = places.width(right);
        for (own, other, from_right) in [(left, right, walk(0, 1, stride)), (right, left, walk(0, stride, 1))]
        {
            let job = self.contribution(own);
            if let plan::Term::Outer(..) = term {
                let term = places.outer(other, gradient, job.width);
                self.parts(
                    Job { fan_in: term.a_count, ..job },
                    [Part { term, from_left: BY_A, from_right, to: BY_B }],
                );
            } else {
                self.parts(job, [nodewise(Term { left: places.value(other), ..plain(gradient, job.width) })]);
            }
        }
    }

    /// `b` now runs over the sum's nodes.
    fn below_sum(&mut self, summand: &plan::Summand, gradient: u32, width: u32) {
        let (places, weights) = (self.places, summand.weights.start as u32);
        let transposed =
            Summand { term: plain(gradient, width), weights, a_stride: 0, b_stride: 1, n_stride: width };
        match summand.term {
            plan::Term::Plain(step) => {
                let job = self.contribution(step);
                self.sum(Job { fan_in: width, ..job }, [transposed]);
            }
            plan::Term::Pairwise(left, right) => {
                let (job, other_target) = (self.contribution(left), self.contribution(right).target);
                let target = Target { times: places.value(right), ..job.target };
                let other_target = Target { times: places.value(left), ..other_target };
                self.sum(Job { fan_in: width, target, other_target, ..job }, [transposed]);
            }
            plan::Term::Outer(left, right) => {
                let per_left = places.width(right) * width;
                for (own, other, a_stride, n_stride) in
                    [(left, right, width, per_left), (right, left, per_left, width)]
                {
                    let (job, term) = (self.contribution(own), places.outer(other, gradient, width));
                    self.sum(
                        Job { fan_in: width, ..job },
                        [Summand { term, a_stride, n_stride, ..transposed }],
                    );
                }
            }
        }
    }

    /// A job for one reader's contribution to a step's gradient.
    fn contribution(&mut self, step: StepId) -> Job {
        let width = self.places.width(step);
        if self.readers[step] == 1 {
            return Job { passes_down: 1, ..job(self.places.gradient(step), width) };
        }
        let place = self.program.slots as u32;
        self.program.slots += HEADER_SLOTS + width as usize;
        self.contributions[step].push(place);
        Job { passes_down: 1, ..job(place, width) }
    }

    fn leaves(&mut self, job: Job, factors: &[plan::Factor]) {
        let job = with_items(job, factors.iter().map(factor), &mut self.program.factors);
        self.add(Work::Leaves, job.width.max(HELD_NODES), job);
    }

    fn parts(&mut self, job: Job, parts: impl IntoIterator<Item = Part>) {
        let job = with_items(job, parts, &mut self.program.parts);
        self.add(Work::Parts, job.width.max(HELD_NODES), job);
    }

    fn sum(&mut self, job: Job, summands: impl IntoIterator<Item = Summand>) {
        let job = with_items(job, summands, &mut self.program.summands);
        let terms = self.program.summands[job.first as usize..].iter().map(|summand| summand.term);
        let inputs: usize = terms.map(|term| (term.a_count * term.b_count) as usize).sum();
        if job.width <= NARROW && inputs <= MOST_NARROW_INPUTS * job.count as usize {
            self.add(Work::NarrowSum, NARROW, job);
        } else {
            self.add(Work::Sum, job.width.max(Kernel::Sums128x16.shape().nodes), job);
        }
    }

    fn add(&mut self, work: Work, width: u32, job: Job) {
        let kind = JobKind { work, width: width.next_power_of_two() };
        self.staged.push(Staged { stage: self.stage, kind, record: job });
    }

    fn finish_pass(&mut self) -> Vec<Group<JobKind>> {
        groups::group(std::mem::take(&mut self.staged), &mut self.program.jobs)
    }
}

/// Per step, its place in an order in which every step follows its inputs. All sums with equally many sums
/// beneath them share a stage, however many stored products lie between, since a launch of sums takes the longest.
fn stages(plan: &Plan) -> Vec<usize> {
    #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
    struct Depth {
        sums: usize,
        others_since: usize,
    }
    let mut depths: Vec<Depth> = Vec::with_capacity(plan.steps.len());
    for step in &plan.steps {
        depths.push(match step.inputs().into_iter().map(|input| depths[input]).max() {
            None => Depth::default(),
            Some(below) if step.is_sum() => Depth { sums: below.sums + 1, others_since: 0 },
            Some(below) => Depth { others_since: below.others_since + 1, ..below },
        });
    }
    let mut distinct = depths.clone();
    distinct.sort_unstable();
    distinct.dedup();
    depths.iter().map(|depth| distinct.partition_point(|other| other < depth)).collect()
}

fn with_items<T>(job: Job, items: impl IntoIterator<Item = T>, all: &mut Vec<T>) -> Job {
    let first = all.len();
    all.extend(items);
    Job { first: first as u32, count: (all.len() - first) as u32, ..job }
}

/// Each step of a concatenation, with its first node there.
pub(super) fn offsets<'a>(
    places: Places<'a>,
    steps: &'a [StepId],
) -> impl Iterator<Item = (StepId, u32)> + 'a {
    steps.iter().scan(0, move |next, &step| Some((step, std::mem::replace(next, *next + places.width(step)))))
}
