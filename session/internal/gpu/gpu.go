// Package gpu finds what a box needs to compute and render on the machine's GPUs: their
// devices, their part of /sys, and the drivers' libraries.
package gpu

import (
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// Each of these is a list of globs or names, with spaces between them.
const (
	// processors are the GPUs' own devices: NVIDIA's, those of any DRM driver, and WSL's. The list leaves out
	// /dev/dri/card*, through which a program can read and drive the screen. controls are the devices that all GPUs share.
	processors = "/dev/nvidia[0-9]* /dev/dri/renderD* /dev/dxg"
	controls   = "/dev/nvidiactl /dev/nvidia-uvm /dev/nvidia-uvm-tools /dev/nvidia-modeset /dev/nvidia-nvswitch* /dev/nvidia-caps/* /dev/kfd"

	// described are the parts of /sys in which libraries look for GPUs. The links among them lead to the devices' own folders.
	described = `/sys/module/nvidia* /sys/module/amdgpu /sys/module/i915 /sys/module/xe /sys/class/kfd/kfd
		/sys/class/drm/renderD* /sys/class/drm/card[0-9] /sys/dev/char/226:* /sys/devices/system/memory/block_size_bytes`

	// installs are the drivers' and toolkits' folders that a box may lack.
	installs = `/opt/rocm* /opt/amdgpu* /opt/cuda /opt/intel/oneapi /run/opengl-driver /usr/local/nvidia /usr/local/cuda* /usr/lib/wsl
		/usr/share/vulkan /usr/share/glvnd /usr/share/egl /usr/share/libdrm /usr/share/nvidia /etc/glvnd /etc/OpenCL /etc/vulkan`

	// settings are the variables that choose a GPU or a driver. Without them a box could use a GPU that the user keeps free.
	settings = `CUDA_VISIBLE_DEVICES CUDA_DEVICE_ORDER CUDA_HOME CUDA_PATH HIP_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES GPU_DEVICE_ORDINAL
		HSA_OVERRIDE_GFX_VERSION ROCM_PATH HIP_PATH ZE_AFFINITY_MASK ONEAPI_DEVICE_SELECTOR DRI_PRIME GALLIUM_DRIVER
		MESA_D3D12_DEFAULT_ADAPTER_NAME VK_DRIVER_FILES VK_ICD_FILENAMES __EGL_VENDOR_LIBRARY_FILENAMES`
)

// Programs are the drivers' own tools, for a box that has only listed programs.
const Programs = "nvidia-smi rocm-smi amd-smi rocminfo"

// Access is what a box gets.
type Access struct {
	Devices  []string       // one for each GPU
	Mounts   []mounts.Mount // the devices, and /sys
	Installs []mounts.Mount // drivers and toolkits, some of which the box may have already
	Env      []string       // as NAME=VALUE
}

// Find returns what a box needs in order to use the GPUs. It returns an error if the user can open
// none, since programs would otherwise fall back to the CPU without saying so.
func Find(lookupEnv func(string) (string, bool)) (Access, error) {
	var a Access
	present := glob(processors)
	for _, path := range present {
		if canOpen(path) {
			a.Devices = append(a.Devices, path)
		}
	}
	if err := check(present, a.Devices); err != nil {
		return a, err
	}
	for _, path := range append(glob(controls), a.Devices...) {
		// A read-only mount still lets a program write to a device, but not change the device's owner or mode.
		a.Mounts = append(a.Mounts, mounts.Mount{Source: path, Target: path, Devices: true})
	}
	a.Mounts = append(a.Mounts, withLinks(append(displayControllers(), glob(described)...))...)
	a.Installs = withLinks(glob(installs))

	for name := range strings.FieldsSeq(settings) {
		if value, set := lookupEnv(name); set { // an empty list of devices means none
			a.Env = append(a.Env, name+"="+value)
		}
	}
	return a, nil
}

func check(present, usable []string) error {
	_, noUVM := os.Stat("/dev/nvidia-uvm")
	_, noKFD := os.Stat("/dev/kfd")
	switch {
	case len(present) == 0:
		return hint.Errorf("this machine has no GPU that nsbox can find: there is no /dev/nvidia0, /dev/dri/renderD128 or /dev/dxg").
			Hint("install the GPU's driver, pass the GPU into your container, or leave out --gpu")
	case len(usable) == 0:
		return notPermitted(present[0])
	case noKFD == nil && !canOpen("/dev/kfd"):
		return notPermitted("/dev/kfd")
	// CUDA makes this device at its first use by running a setuid program, which gains no privileges in a box.
	case strings.HasPrefix(usable[0], "/dev/nvidia") && noUVM != nil:
		return hint.Errorf("CUDA needs /dev/nvidia-uvm, which does not exist yet").Hint("run nvidia-modprobe -u -c0")
	}
	return nil
}

func canOpen(path string) bool { return unix.Access(path, unix.R_OK|unix.W_OK) == nil }

func notPermitted(path string) error {
	return hint.Errorf("you may not open the GPU's device %s", path).Hint("join its group with sudo usermod -aG \"$(stat -c %%G %s)\" \"$USER\", and log in again", path)
}

// displayControllers returns the GPUs among the PCI devices, and the folder in /sys of each render
// device, since a GPU that is built into a chip is not on the PCI bus.
func displayControllers() (paths []string) {
	for _, device := range glob("/sys/bus/pci/devices/*") {
		// Class 03 is a display controller, and class 12 an accelerator such as AMD's Instinct.
		if class, _ := os.ReadFile(device + "/class"); strings.HasPrefix(string(class), "0x03") || strings.HasPrefix(string(class), "0x12") {
			paths = append(paths, device)
		}
	}
	for _, link := range glob("/sys/class/drm/renderD*/device") {
		if real, err := filepath.EvalSymlinks(link); err == nil {
			paths = append(paths, real)
		}
	}
	return paths
}

// withLinks shows each path read-only. A link stays a link, since drivers read where it leads.
func withLinks(paths []string) (list []mounts.Mount) {
	var shown []string
	for _, path := range paths {
		real, err := filepath.EvalSymlinks(path)
		if err != nil {
			continue
		}
		if link, err := os.Readlink(path); err == nil {
			list = append(list, mounts.Symlink(link, path))
		}
		if !hostpath.WithinAny(shown, real) {
			shown, list = append(shown, real), append(list, mounts.ReadOnly(real, real))
		}
	}
	return list
}

func glob(patterns string) (paths []string) {
	for pattern := range strings.FieldsSeq(patterns) {
		matches, _ := filepath.Glob(pattern) // the patterns are constant, and well formed
		paths = append(paths, matches...)
	}
	return paths
}
