// Compiles and links apart, with a header given as text, and passes SVM pointers inside a struct.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>

static const char *HEADER = "typedef struct { int n; __global float *x, *y; } View;\n";
static const char *SOURCE =
    "#include \"types/view.h\"\n"
    "__kernel void lose(View view) {\n"
    "  int i = get_global_id(0);\n"
    "  if (i < view.n) view.y[i] = (view.x[i] + 1.0f) - 1.0f;\n"
    "}\n";

int main(void) {
  cl_platform_id platform;
  cl_device_id device;
  clGetPlatformIDs(1, &platform, NULL);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);

  const char *name = "types/view.h";
  cl_program header = clCreateProgramWithSource(context, 1, &HEADER, NULL, NULL);
  cl_program part = clCreateProgramWithSource(context, 1, &SOURCE, NULL, NULL);
  if (clCompileProgram(part, 0, NULL, "-cl-std=CL3.0", 1, &header, &name, NULL, NULL)) return 1;
  cl_program program = clLinkProgram(context, 0, NULL, NULL, 1, &part, NULL, NULL, NULL);
  cl_kernel kernel = clCreateKernel(program, "lose", NULL);

  float data[40];
  for (int i = 0; i < 40; i++) data[i] = i * 1e-7f;
  float *held[] = {clSVMAlloc(context, 0, 160, 0), clSVMAlloc(context, 0, 128, 0)};
  clEnqueueSVMMemcpy(queue, CL_TRUE, held[0], data, 160, 0, NULL, NULL);
  struct { int n; float *x, *y; } view = {32, held[0] + 8, held[1]};
  clSetKernelArg(kernel, 0, sizeof view, &view);
  clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof held, held);
  size_t size = 48;
  if (clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &size, NULL, 0, NULL, NULL)) return 2;
  clEnqueueSVMMemcpy(queue, CL_TRUE, data, held[1], 128, 0, NULL, NULL);
  for (int i = 0; i < 32; i++) printf("%.9g\n", data[i]);
  return 0;
}
