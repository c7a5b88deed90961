//! Compiles the C++ shim against the libtorch that `torch-sys` found.

use std::{env, path::PathBuf};

fn main() {
    println!("cargo:rerun-if-changed=shim");
    let libraries = PathBuf::from(env::var_os("DEP_TCH_LIBTORCH_LIB").expect("torch-sys names libtorch's folder"));
    let headers = libraries.with_file_name("include");
    cc::Build::new()
        .cpp(true)
        .std("c++20")
        // It only forwards calls, and optimising libtorch's headers is slow.
        .opt_level(0)
        // Or libtorch would bind to these unoptimised copies of its inline functions, its dispatcher's among them.
        .flag("-fvisibility-inlines-hidden")
        .debug(false)
        .warnings(false)
        .define("USE_DISTRIBUTED", None)
        .define("USE_C10D_GLOO", None)
        .include("shim")
        .include(headers.join("torch/csrc/api/include"))
        .include(headers)
        .file("shim/shim.cpp")
        .compile("cultivar_shim");
    // Without that flag, a choice between two floats is not vectorised.
    cc::Build::new()
        .cpp(true)
        .opt_level(3)
        .flag("-fno-trapping-math")
        .file("shim/pool_loops.cpp")
        .compile("cultivar_pool");
    println!("cargo:rustc-link-arg=-Wl,-rpath,{}", libraries.display());
}
