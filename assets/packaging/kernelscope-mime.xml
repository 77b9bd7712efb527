<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-kernelscope-result">
    <comment>kernelscope result</comment>
    <sub-class-of type="text/plain"/>
    <icon name="kernelscope"/>
    <glob pattern="*.kscope"/>
    <magic priority="60">
      <match type="string" offset="0" value='{"format":"kernelscope"'/>
    </magic>
  </mime-type>
</mime-info>
