"""Reads the profiles that onnxruntime writes."""

from onnxscope.trace._analyze import analyze, export_perfetto
from onnxscope.trace._frames import js_profile_to_dataframe, post_process_df_profile
from onnxscope.trace._plots import plot_ort_profile, plot_ort_profile_timeline

__all__ = [
    "analyze",
    "export_perfetto",
    "js_profile_to_dataframe",
    "plot_ort_profile",
    "plot_ort_profile_timeline",
    "post_process_df_profile",
]
