"""The compiled loops over points and voxels. Only a scene with a cloud compiles them."""
