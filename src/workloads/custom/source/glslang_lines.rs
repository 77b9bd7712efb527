//! Compiles GLSL to SPIR-V that marks its source lines, an option which the `glslang` crate lacks.

use std::ffi::CString;

use anyhow::{Result, ensure};
use glslang_sys::*;

/// `preprocessed` is that of a valid compute shader.
pub(super) fn compile(preprocessed: &str, _: &glslang::Compiler) -> Result<Vec<u32>> {
    let (code, limits) = (CString::new(preprocessed)?, glslang::limits::DEFAULT_LIMITS);
    let stage = glslang_stage_t::Compute;
    let input = glslang_input_t {
        language: glslang_source_t::GLSL,
        stage,
        client: glslang_client_t::Vulkan,
        client_version: glslang_target_client_version_t::Vulkan1_1,
        target_language: glslang_target_language_t::SPIRV,
        target_language_version: glslang_target_language_version_t::SPIRV1_3,
        code: code.as_ptr(),
        default_version: 100,
        default_profile: glslang_profile_t::None,
        force_default_version_and_profile: 0,
        forward_compatible: 0,
        messages: glslang_messages_t::DEFAULT,
        // The wrapper is `repr(transparent)`.
        resource: std::ptr::from_ref(&limits).cast(),
        callbacks: glsl_include_callbacks_t {
            include_system: None,
            include_local: None,
            free_include_result: None,
        },
        callbacks_ctx: std::ptr::null_mut(),
    };
    let rules = glslang_messages_t::VULKAN_RULES | glslang_messages_t::SPV_RULES;
    let mut words = Vec::new();
    // SAFETY: the `Compiler` shows that glslang is initialised. All that it is given outlives both
    // handles, and the options are flags and optional pointers, for which zeros are valid.
    unsafe {
        let (shader, program) = (glslang_shader_create(&input), glslang_program_create());
        ensure!(!shader.is_null(), "glslang cannot start");
        glslang_shader_set_preprocessed_code(shader, code.as_ptr());
        glslang_program_add_shader(program, shader);
        if glslang_shader_parse(shader, &input) != 0 && glslang_program_link(program, rules.0) != 0
        {
            let mut options = glslang_spv_options_s {
                generate_debug_info: true,
                disable_optimizer: true,
                ..std::mem::zeroed()
            };
            glslang_program_SPIRV_generate_with_options(program, stage, &mut options);
            words.resize(glslang_program_SPIRV_get_size(program), 0);
            glslang_program_SPIRV_get(program, words.as_mut_ptr());
        }
        glslang_program_delete(program);
        glslang_shader_delete(shader);
    }
    ensure!(!words.is_empty(), "glslang cannot compile it");
    Ok(words)
}
