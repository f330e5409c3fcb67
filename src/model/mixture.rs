//! Models joined into one.

use super::{Definition, Model, Parameters};
use crate::base::error::Result;
use crate::circuit::{Circuit, Layer, LayerId};

impl Model {
    /// The equal mixture of trained models over the same variables and bins. Its layers are theirs in turn, and a root.
    pub(crate) fn mixture(members: &[Self]) -> Result<Self> {
        if let [only] = members {
            return Ok(only.clone());
        }
        let (mut layers, mut roots) = (Vec::new(), Vec::new());
        for member in members {
            let offset = layers.len() as LayerId;
            layers.extend(member.layers().iter().map(|layer| layer.renumbered(offset)));
            roots.push(offset + member.root());
        }
        layers.push(Layer::Mixture { inputs: roots, num_sums: 1 });
        let (root, drawn) = (layers.len() as LayerId - 1, vec![false; layers.len()]);
        let circuit = Circuit::with_bins(
            members[0].circuit().bins.clone(),
            members[0].variables().to_vec(),
            layers,
            root,
            0,
        )?;
        let _headroom = circuit.graph.probe_headroom()?;

        // Parameters are stored in the order of their layers.
        let mut parameters = Parameters::blank(&circuit.graph)?;
        let own = members.iter().map(Self::flat_parameters);
        let mixture_weights = std::iter::repeat(1.0 / members.len() as f32);
        let weights = own.clone().flat_map(|own| own.weights.iter().copied()).chain(mixture_weights);
        parameters.weights.iter_mut().zip(weights).for_each(|(weight, own)| *weight = own);
        parameters
            .components
            .iter_mut()
            .zip(own.flat_map(|own| &own.components))
            .for_each(|(leaf, own)| *leaf = *own);
        let Definition { profiles, pixels, .. } = members[0].definition.clone();
        Ok(Definition { pixels, ..Definition::new(circuit, drawn, profiles.to_vec()) }.with(parameters))
    }
}
