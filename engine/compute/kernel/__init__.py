"""The compiled version of `passes`: many epochs of training in one call, without the GIL.

To learn how backpropagation works, read `passes` instead. The kernel is SIMD code with a row of the table in
each *lane* of a vector. A *strip* is one vector's worth of rows, and a *tile* is a few strips. From the top:

- `loop`: batches, epochs and the stopping rules;
- `stages`: the steps of a batch, each as tasks that any thread may take;
- `strips`: the forward and backward passes over one strip;
- `matmul`: the one inner loop, where the time goes;
- `layout`: the arrays that these work on, and the only module here that does not import Numba;
- `intrinsics`: the vectors, pointers and atomics that the kernel adds to Numba;
- `tracing`, `elementary`: how a NumPy formula becomes SIMD instructions.
"""
