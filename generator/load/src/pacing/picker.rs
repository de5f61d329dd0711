//! Which of a mix's requests goes next.
//!
//! Independent draws would let each request's share wander from run to run, which is noise in a
//! comparison. A fixed cycle would never put two heavy requests together. So an urn is kept filled
//! in the weights' exact proportions, and is drawn from at random.

const URN: usize = 64;
/// The golden ratio's multiples cover a circle as evenly as any sequence can.
const GOLDEN_STEP: u64 = 0x9e37_79b9_7f4a_7c15;

pub struct WeightedPicker {
    /// For each request but the last, the upper end of its share of the range of `u64`.
    bounds: Vec<u64>,
    point: u64,
    urn: [u8; URN],
    random: fastrand::Rng,
}

impl WeightedPicker {
    /// Takes from 1 to 256 weights above zero.
    pub fn new(weights: &[f64], mut random: fastrand::Rng) -> Self {
        let total: f64 = weights.iter().sum();
        let bounds = weights[..weights.len() - 1]
            .iter()
            .scan(0.0, |sum, weight| {
                *sum += weight;
                Some((*sum / total * u64::MAX as f64) as u64)
            });
        let mut picker = Self {
            bounds: bounds.collect(),
            point: random.u64(..),
            urn: [0; URN],
            random,
        };
        picker.urn = std::array::from_fn(|_| picker.in_proportion());
        picker
    }

    pub fn pick(&mut self) -> u8 {
        let refill = self.in_proportion();
        std::mem::replace(&mut self.urn[self.random.usize(..URN)], refill)
    }

    fn in_proportion(&mut self) -> u8 {
        self.point = self.point.wrapping_add(GOLDEN_STEP);
        self.bounds.partition_point(|&bound| bound <= self.point) as u8
    }
}
