<PAMDataset>
  <PAMRasterBand band="1">
    <Metadata>
      <MDI key="STATISTICS_MINIMUM">70</MDI>
      <MDI key="STATISTICS_MAXIMUM">245</MDI>
      <MDI key="STATISTICS_MEAN">144.68395191717</MDI>
      <MDI key="STATISTICS_STDDEV">63.139389339489</MDI>
      <MDI key="STATISTICS_VALID_PERCENT">67.16</MDI>
    </Metadata>
  </PAMRasterBand>
  <PAMRasterBand band="2">
    <Metadata>
      <MDI key="STATISTICS_MINIMUM">60</MDI>
      <MDI key="STATISTICS_MAXIMUM">230</MDI>
      <MDI key="STATISTICS_MEAN">139.47534438887</MDI>
      <MDI key="STATISTICS_STDDEV">69.806911848376</MDI>
      <MDI key="STATISTICS_VALID_PERCENT">67.16</MDI>
    </Metadata>
  </PAMRasterBand>
  <PAMRasterBand band="3">
    <Metadata>
      <MDI key="STATISTICS_MINIMUM">48</MDI>
      <MDI key="STATISTICS_MAXIMUM">240</MDI>
      <MDI key="STATISTICS_MEAN">131.05887514258</MDI>
      <MDI key="STATISTICS_STDDEV">71.4436289077</MDI>
      <MDI key="STATISTICS_VALID_PERCENT">67.16</MDI>
    </Metadata>
  </PAMRasterBand>
</PAMDataset>
