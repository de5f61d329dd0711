<?xml version="1.0" encoding="UTF-8"?>
<testResults version="1.2">
<httpSample t="30" lt="28" ts="1790000000250" s="true" lb="café" rc="200" rm="OK" by="2100">
  <httpSample t="12" lt="11" ts="1790000000250" s="true" lb="café-0" rc="302" rm="Found" by="100"/>
  <responseData class="java.lang.String">&#x1f;&#x0;</responseData>
</httpSample>
<sample t="1267" ts="1790000000123" s="false" lb="visit" rc="200" rm="Number of samples in transaction : 2, number of failing samples : 1" by="2500">
  <httpSample t="10" lt="9" ts="1790000000123" s="true" lb="café" rc="200" rm="OK" by="2100"/>
  <httpSample t="1250" lt="1249" ts="1790000000140" s="false" lb="pay, by card" rc="200" rm="OK" by="400"/>
</sample>
<httpSample t="20" lt="19" ts="1790000002103" s="true" lb="pay, by card" rc="200" rm="OK" by="400"/>
</testResults>
