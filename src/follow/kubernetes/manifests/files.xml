<?xml version="1.0" encoding="UTF-8"?>
<gresources>
  <gresource prefix="/earmark/kubernetes">
    <file>objects.yaml</file>
    <file>mutation.yaml</file>
  </gresource>
</gresources>
