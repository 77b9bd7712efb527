# shellcheck shell=bash disable=SC2034
# The Debian packages that kernelscope needs. Mesa brings lavapipe, for machines with no GPU.
engine_packages=(g++ libc6-dev libvulkan1 mesa-vulkan-drivers)
window_packages=(libx11-6 libx11-xcb1 libxcursor1 libxi6 libxkbcommon0 libxkbcommon-x11-0 libwayland-client0)
test_packages=(xvfb xdotool procps python3 python3-numpy)
