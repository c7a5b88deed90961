// The parts of libtorch that tch does not bind. Each file has its only caller of the same name in src/native.
//
// They are compiled as one, because nearly all the time goes into libtorch's headers.

#include "c10d.cpp"
#include "device.cpp"
#include "linear.cpp"
#include "pool.cpp"
#include "script.cpp"
#include "step.cpp"

extern "C" {

void cultivar_free_message(char* message) { free(message); }

void cultivar_flush_denormals() { at::globalContext().setFlushDenormal(true); }

}  // extern "C"
