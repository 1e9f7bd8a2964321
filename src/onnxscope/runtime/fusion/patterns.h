#pragma once

#include <optional>

#include "onnxscope/kernels/simd/elementwise.h"
#include "onnxscope/runtime/fusion/rewriter.h"

// Each pattern is offered every step, and rewrites the group that it finds there, if any.
namespace onnxscope {

// At the group's last step.
void fuse_softmax(Rewriter& rewriter, Step& step);
void fuse_attention(Rewriter& rewriter, Step& step);
void fuse_normalization(Rewriter& rewriter, Step& step);
void fuse_activation(Rewriter& rewriter, Step& step);
void fuse_padding(Rewriter& rewriter, Step& step);

// At its first.
void fuse_quantized_product(Rewriter& rewriter, Step& step);
void fuse_quantized_pool(Rewriter& rewriter, Step& step);
void fuse_quantized_concat(Rewriter& rewriter, Step& step);
void fold_dequantized_weights(Rewriter& rewriter, Step& step);  // that no integer kernel took
void fuse_product(Rewriter& rewriter, Step& step);
void fuse_channel_affine(Rewriter& rewriter, Step& step);

// Where the step is a function of its first input that an epilogue can apply.
std::optional<simd::Activation> activation_of(const Rewriter& rewriter, const Step& step);

}  // namespace onnxscope
