#pragma once

#include <cstdint>

#include "onnxscope/rewrite/editor.h"

// A pass goes over the model once, makes the edits that the editor's facts allow, and returns their number. Each edit
// keeps the model's results, up to the rounding of floats, and leaves less to do. docs/editing.md describes them.
namespace onnxscope {

int64_t freeze_initializers(Editor& editor);
int64_t remove_dead(Editor& editor);
int64_t resolve_branches(Editor& editor);
int64_t remove_no_ops(Editor& editor);

int64_t fold_shapes(Editor& editor);
int64_t fold_constants(Editor& editor);
int64_t fold_pads(Editor& editor);
int64_t fold_scales(Editor& editor);

int64_t merge_casts(Editor& editor);
int64_t merge_transposes(Editor& editor);
int64_t merge_reshapes(Editor& editor);
int64_t merge_slices(Editor& editor);
int64_t merge_weights(Editor& editor);
int64_t merge_nodes(Editor& editor);

int64_t form_normalizations(Editor& editor);
int64_t form_activations(Editor& editor);
int64_t form_attention(Editor& editor);
int64_t form_gemm(Editor& editor);

// These suit some processors and engines and not others, so they run only when they are named.
int64_t unsign_activations(Editor& editor);
int64_t flush_denormals(Editor& editor);

// The parts of remove_dead that cutting and inlining need.
void remove_unread(Editor& editor);
int64_t remove_uncalled_functions(Editor& editor, FunctionRef<bool(const FunctionProto&)> may_go);
// The part of resolve_branches that fixing sizes needs. False where the If must stay, or has gone.
bool take_branch(Editor& editor, const EditedNode& choice, ScopeId branch);

}  // namespace onnxscope
