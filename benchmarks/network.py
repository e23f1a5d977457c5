"""MLPgater beside PyTorch and ONNX Runtime: `python benchmarks/network.py [train] [label]`.

Needs `torch`, `onnx` and `onnxruntime`. Training is on one core, where PyTorch is fastest at this
size. Labelling is on all cores, and each peer gets the tile size that suits it best.
"""

import sys
import time
from functools import partial

import numpy as np
import onnxruntime
import torch
from common import as_arrays, benchmark_set, best_seconds, mean_f1, show_ratio
from onnx import TensorProto, helper, numpy_helper

import mudflow
from mudflow.core.parallel import thread_count


def published_recipe(features, labels):
    names, targets = np.unique(labels, return_inverse=True)
    centre, spread = features.mean(axis=0), features.std(axis=0)
    inputs, targets = torch.from_numpy((features - centre) / spread), torch.from_numpy(targets)
    torch.manual_seed(0)
    dense, relu = torch.nn.Linear, torch.nn.ReLU
    network = torch.nn.Sequential(
        *(dense(inputs.shape[1], 100), relu(), torch.nn.Dropout(0.25)),
        *(dense(100, 50), relu(), dense(50, 25), relu(), dense(25, len(names))),
    )
    adam = torch.optim.Adam(network.parameters())
    for _ in range(25):
        for batch in torch.randperm(len(inputs)).split(128):
            adam.zero_grad()
            torch.nn.functional.cross_entropy(network(inputs[batch]), targets[batch]).backward()
            adam.step()
    network.eval()
    return lambda new: names[network(torch.from_numpy((new - centre) / spread)).argmax(1).numpy()]


def training():
    torch.set_num_threads(1)
    tables = benchmark_set("hipc")
    mudflow.MLPGater(steps=1).fit(*as_arrays(tables[:1]))
    seconds = {}
    for name, fit in {
        "mudflow": lambda *data: mudflow.MLPGater().fit(*data).predict,
        "PyTorch": published_recipe,
    }.items():
        seconds[name], pairs = 0, []
        for fold in range(3):
            data = as_arrays([table for at, table in enumerate(tables) if at % 3 != fold])
            start = time.perf_counter()
            predict = fit(*data)
            seconds[name] += time.perf_counter() - start
            pairs += [(y, predict(x)) for x, y in (as_arrays([t]) for t in tables[fold::3])]
        print(f"{name}: mean F1 {mean_f1(pairs):.4f}", flush=True)
    show_ratio("train on hipc, three folds", seconds["mudflow"], "PyTorch", seconds["PyTorch"], 20)


def folded_layers(network):
    """With the standardisation folded into the first layer, which spares the peers that step."""
    (weights, biases), *others = network.layers()
    return [(weights * network.gain, biases - weights @ (network.centre * network.gain)), *others]


def in_pytorch(layers):
    tensors = [tuple(map(torch.from_numpy, layer)) for layer in layers]

    @torch.inference_mode()
    def label(tile):
        values = torch.from_numpy(tile)
        for weights, biases in tensors[:-1]:
            values = torch.nn.functional.linear(values, weights, biases).relu_()
        return torch.nn.functional.linear(values, *tensors[-1]).argmax(1).numpy()

    return label


def in_onnx_runtime(layers):
    nodes, constants, last = [], [], "events"
    for at, (weights, biases) in enumerate(layers):
        constants += map(numpy_helper.from_array, (weights, biases), (f"w{at}", f"b{at}"))
        nodes.append(helper.make_node("Gemm", [last, f"w{at}", f"b{at}"], [f"z{at}"], transB=1))
        last = f"a{at}"
        step = {"op_type": "Relu"} if at < len(layers) - 1 else {"op_type": "ArgMax", "axis": 1}
        nodes.append(helper.make_node(inputs=[f"z{at}"], outputs=[last], **step))
    events = helper.make_tensor_value_info("events", TensorProto.FLOAT, [None, None])
    labels = helper.make_tensor_value_info(last, TensorProto.INT64, [None, 1])
    graph = helper.make_graph(nodes, "mlp", [events], [labels], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count()
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda tile: session.run(None, {"events": tile})[0].ravel()


def labelling():
    torch.set_num_threads(thread_count())
    features, labels = as_arrays(benchmark_set("spleen"))
    gater = mudflow.MLPGater().fit(features, np.unique(labels, return_inverse=True)[1])
    events = np.ascontiguousarray(np.resize(features, (1_000_000, features.shape[1])))
    ours, found = best_seconds(lambda: gater.predict(events), 9), gater.predict(events)

    def tiled(label, size):
        return np.concatenate([label(events[at : at + size]) for at in range(0, len(events), size)])

    for name, build, target in (("PyTorch", in_pytorch, 2), ("ONNX Runtime", in_onnx_runtime, 1)):
        label = build(folded_layers(gater.network_))
        theirs = min(best_seconds(partial(tiled, label, size)) for size in (1024, 4096, 16_384))
        show_ratio("label 1M x 15", ours, f"tiled {name}", theirs, target)
        print(f"  same label for {(tiled(label, 4096) == found).mean():.4%} of events")


if __name__ == "__main__":
    for job in sys.argv[1:] or ["label", "train"]:
        {"label": labelling, "train": training}[job]()
