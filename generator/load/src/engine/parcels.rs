//! Requests that are made up on the way: those from a feed, and those that start a trace.

use std::num::NonZeroU32;

use crate::config::request::Template;
use crate::tracing::Span;

pub struct Parcel {
    pub template: Template,
    /// Filled in when the request ends.
    pub span: Option<Span>,
}

/// Holds each one from when it is due until its flight ends.
#[derive(Default)]
pub struct Parcels {
    slots: Vec<Option<Parcel>>,
    vacant: Vec<NonZeroU32>,
}

impl Parcels {
    pub fn insert(&mut self, template: Template) -> NonZeroU32 {
        let key = self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(None);
            NonZeroU32::new(self.slots.len() as u32).expect("a slot was just added")
        });
        *self.slot(key) = Some(Parcel {
            template,
            span: None,
        });
        key
    }

    pub fn get(&mut self, key: NonZeroU32) -> &mut Parcel {
        self.slot(key).as_mut().expect("its flight has not ended")
    }

    pub fn remove(&mut self, key: NonZeroU32) -> Parcel {
        self.vacant.push(key);
        self.slot(key).take().expect("a flight ends once")
    }

    fn slot(&mut self, key: NonZeroU32) -> &mut Option<Parcel> {
        &mut self.slots[key.get() as usize - 1]
    }
}
