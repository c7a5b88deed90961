//! The parameters of an experiment.

use crate::{Domain, Params};

#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    pub name: String,
    pub domain: Domain,
    /// Whether a clone may differ from its donor here. In a grid or a constant it never does.
    pub mutable: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SpaceError {
    #[error("parameter {0:?} is declared twice")]
    DuplicateName(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Space {
    parameters: Vec<Parameter>,
}

impl Space {
    pub fn new(parameters: Vec<Parameter>) -> Result<Self, SpaceError> {
        for (i, parameter) in parameters.iter().enumerate() {
            if parameters[..i].iter().any(|earlier| earlier.name == parameter.name) {
                return Err(SpaceError::DuplicateName(parameter.name.clone()));
            }
        }
        Ok(Self { parameters })
    }

    /// Gives values their declared types back, after a trip through JSON has turned 1.0 into 1.
    ///
    /// Unknown names, and values that can't be of the declared type, pass through.
    pub fn normalize(&self, params: &Params) -> Params {
        let mut typed = params.clone();
        for parameter in &self.parameters {
            if let Some(value) = typed.get_mut(&parameter.name) {
                *value = parameter.domain.normalize(value);
            }
        }
        typed
    }

    pub(crate) fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    pub(crate) fn domain(&self, name: &str) -> Option<&Domain> {
        self.parameters.iter().find(|parameter| parameter.name == name).map(|parameter| &parameter.domain)
    }
}
