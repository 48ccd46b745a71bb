<PAMDataset>
  <PAMRasterBand band="1">
    <Metadata>
      <MDI key="STATISTICS_MINIMUM">200</MDI>
      <MDI key="STATISTICS_MAXIMUM">200</MDI>
      <MDI key="STATISTICS_MEAN">200</MDI>
      <MDI key="STATISTICS_STDDEV">0</MDI>
      <MDI key="STATISTICS_VALID_PERCENT">58.03</MDI>
    </Metadata>
  </PAMRasterBand>
  <PAMRasterBand band="2">
    <Metadata>
      <MDI key="STATISTICS_MINIMUM">0</MDI>
      <MDI key="STATISTICS_MAXIMUM">200</MDI>
      <MDI key="STATISTICS_MEAN">198.21905748317</MDI>
      <MDI key="STATISTICS_STDDEV">18.164310456432</MDI>
      <MDI key="STATISTICS_VALID_PERCENT">58.03</MDI>
    </Metadata>
  </PAMRasterBand>
  <PAMRasterBand band="3">
    <Metadata>
      <MDI key="STATISTICS_MINIMUM">0</MDI>
      <MDI key="STATISTICS_MAXIMUM">200</MDI>
      <MDI key="STATISTICS_MEAN">198.21905748317</MDI>
      <MDI key="STATISTICS_STDDEV">18.164310456432</MDI>
      <MDI key="STATISTICS_VALID_PERCENT">58.03</MDI>
    </Metadata>
  </PAMRasterBand>
</PAMDataset>
