# The whole stack, for conda users on Linux. In the checkout: conda env create -f environment.yml
name: fpviz
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python >=3.11

  # The toolchain.
  - clang-19
  - libllvm19
  - llvm-spirv-19
  - pocl-cpu >=7.1,<8
  - binutils
  # Proprietary, and for x86-64 only. To do without it, delete the line and set FPVIZ_NO_INTEL=1.
  - intel-opencl-rt >=2025.3,<2026

  # The libraries of pyproject.toml.
  - bokeh >=3.8
  - filelock >=3.16
  - gmpy2 >=2.2
  - h5netcdf >=1.6
  - h5py >=3.12
  - holoviews >=1.22
  - jinja2 >=3.1
  - markdown-it-py >=3
  - markupsafe >=2.1
  - matplotlib-base >=3.9
  - mpmath >=1.3
  - networkx >=3.3
  - numpy >=2
  - pandas >=2.2
  - panel <2,>=1.9
  - param >=2.2
  - platformdirs >=4
  - psutil >=6
  - py-rattler >=0.26
  - pydantic >=2.9
  - pyopencl >=2025.1
  - rich >=14
  - rustworkx >=0.16
  - scipy >=1.14
  - tornado >=6.4
  - xarray >=2025.1

  - pip
  - pip:
      - egglog <14,>=13.2  # conda-forge's is older.
      - --editable .
