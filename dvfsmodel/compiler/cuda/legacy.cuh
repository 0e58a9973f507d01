// Device-side features that CUDA 13 no longer has, in terms of those that replaced them.
#pragma once

#define DVFSMODEL_SHUFFLE(name)                                    \
  template <class T>                                               \
  __device__ T name(T value, int lane, int width = 32) {           \
    return name##_sync(__activemask(), value, lane, width);        \
  }
DVFSMODEL_SHUFFLE(__shfl)
DVFSMODEL_SHUFFLE(__shfl_up)
DVFSMODEL_SHUFFLE(__shfl_down)
DVFSMODEL_SHUFFLE(__shfl_xor)

// A declaration `texture<...> name` is rewritten to a __device__ variable of this type.
struct dvfsmodel_texture_settings {
  cudaTextureObject_t handle;
#ifdef DVFSMODEL_HOST_CODE
  int normalized, filterMode, addressMode[3];
  cudaChannelFormatDesc channelDesc;
#endif
};
template <class T, int shape = 1, int normalised = 0>
struct dvfsmodel_texture : dvfsmodel_texture_settings {
  typedef T texel;
};
template <class T, int shape>
struct dvfsmodel_texture<T, shape, 1> : dvfsmodel_texture_settings {
  static __device__ float widened(int);
  template <class Vector>
  static __device__ auto widened(Vector texel) -> decltype(texel.w, float4());
  static __device__ float2 widened(uchar2);
  static __device__ float2 widened(ushort2);
  typedef decltype(widened(T())) texel;
};

#define DVFSMODEL_FETCH(name)                                                                       \
  template <class T, int shape, int normalised, class... Coordinates>                               \
  __device__ auto name(dvfsmodel_texture<T, shape, normalised> bound, Coordinates... where) {       \
    return name<typename decltype(bound)::texel>(bound.handle, where...);                           \
  }
DVFSMODEL_FETCH(tex1Dfetch)
DVFSMODEL_FETCH(tex1D)
DVFSMODEL_FETCH(tex2D)
DVFSMODEL_FETCH(tex3D)

// CUB's and Thrust's functors of before CUDA 13. Behind a using-directive, they give way to those of an older CUB.
#if __CUDACC_VER_MAJOR__ >= 13
#define DVFSMODEL_FUNCTOR(name, result)                                               \
  struct name {                                                                       \
    template <class A, class B>                                                       \
    __host__ __device__ auto operator()(const A& a, const B& b) const { return result; } \
  };
namespace cub {
namespace dvfsmodel {
DVFSMODEL_FUNCTOR(Sum, a + b)
DVFSMODEL_FUNCTOR(Difference, a - b)
DVFSMODEL_FUNCTOR(Max, a < b ? b : a)
DVFSMODEL_FUNCTOR(Min, b < a ? b : a)
DVFSMODEL_FUNCTOR(Equality, a == b)
DVFSMODEL_FUNCTOR(Inequality, a != b)
}  // namespace dvfsmodel
using namespace dvfsmodel;
}  // namespace cub
namespace thrust {
namespace dvfsmodel {
template <class A, class Result> struct unary_function { typedef A argument_type; typedef Result result_type; };
template <class A, class B, class Result> struct binary_function {
  typedef A first_argument_type;
  typedef B second_argument_type;
  typedef Result result_type;
};
template <class T> struct identity {
  __host__ __device__ const T& operator()(const T& value) const { return value; }
};
}  // namespace dvfsmodel
using namespace dvfsmodel;
}  // namespace thrust
#endif
