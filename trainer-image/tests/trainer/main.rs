//! The library and the binary against real libtorch, real Gloo over loopback, and Python's PyTorch.

mod alone;
mod cloning;
mod devices;
mod distributed;
mod harness;
mod linear;
mod own_data;
mod pooling;
mod pytorch;
mod recipes;
mod resuming;
mod reusing;
mod sampler;
mod template;
